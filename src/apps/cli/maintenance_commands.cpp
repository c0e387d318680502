// The commands that check the machine and maintain the store: `doctor`, `df`, `check` and `gc`.
#include <algorithm>

#include <sandfork/environment.hpp>

#include "apps/cli/commands.hpp"
#include "apps/cli/json.hpp"
#include "apps/cli/output.hpp"
#include "apps/cli/providers.hpp"

namespace sandfork::cli {
namespace {

int doctor(const Arguments& arguments) {
  const std::vector<Diagnosis> diagnoses = provider_named().diagnose();
  if (arguments.has("--json")) {
    print_json(diagnoses);
  } else {
    Table table;
    for (const Diagnosis& diagnosis : diagnoses) {
      table.push_back({std::string(to_string(diagnosis.verdict)), diagnosis.id, diagnosis.found});
      if (!diagnosis.fix.empty()) table.push_back({"", "", "fix: " + diagnosis.fix});
    }
    print(align(table));
  }
  return std::ranges::count(diagnoses, Diagnosis::Verdict::failed, &Diagnosis::verdict) > 0 ? 1 : 0;
}

template <class Task>
auto with_progress(Task task, const Provider& provider = provider_named()) {
  ProgressLine progress;
  return std::invoke(task, provider, TaskOptions{.on_progress = progress.callback()});
}

void print_findings(const Arguments& arguments, const std::vector<Finding>& findings,
                    const std::string& if_none) {
  if (arguments.has("--json")) {
    print_json(findings);
    return;
  }
  Table table;
  for (const Finding& finding : findings) table.push_back({finding.id, finding.message});
  table.empty() ? print_notice(if_none) : print(align(table));
}

int collect(const Arguments& arguments) {
  std::vector<Finding> removed;
  const auto collect_at = [&](const Provider& provider) {
    std::ranges::move(collect_templates(provider), std::back_inserter(removed));
    std::ranges::move(with_progress(&Provider::collect_garbage, provider),
                      std::back_inserter(removed));
  };
  const bool is_chosen = arguments.has("--provider");
  if (is_chosen) collect_at(chosen_provider(arguments));
  const int status = is_chosen ? 0 : for_each_provider_in_use(collect_at);
  print_findings(arguments, removed, "there was nothing to remove");
  return status;
}

int check(const Arguments& arguments) {
  const std::vector<Finding> findings = with_progress(&Provider::check);
  print_findings(arguments, findings, "nothing in the store is damaged");
  return findings.empty() ? 0 : kFailed;
}

int measure(const Arguments& arguments) {
  const std::vector<DiskUsage> usages = with_progress(&Provider::disk_usage);
  if (arguments.has("--json")) {
    print_json(usages);
    return 0;
  }
  Table table{{"KIND", "COUNT", "SIZE"}};
  std::uint64_t total = 0;
  for (const DiskUsage& usage : usages) {
    table.push_back({usage.kind, std::to_string(usage.count), format_size(usage.bytes)});
    total += usage.bytes;
  }
  table.push_back({"total", "", format_size(total)});
  print(align(table));
  return 0;
}

}  // namespace

CommandSpecs maintenance_commands() {
  return {
      {"doctor", "Check this machine, and say how to fix what is missing", {json_flag()}, doctor},
      {"df",
       "Show the disk space that images, snapshots and sandboxes use",
       {json_flag()},
       measure},
      {"check", "List what is damaged in the store, and fail if anything is", {json_flag()}, check},
      {"gc",
       "Remove unused templates and images, and anything that a crash left behind",
       {provider_option("Clean up only this provider (default: every one in use)"), json_flag()},
       collect,
       CommandSpec::Kind::plain,
       [](const Arguments& arguments) {
         return !arguments.has("--provider") && any_remote_provider_in_use(arguments);
       }},
  };
}

}  // namespace sandfork::cli
