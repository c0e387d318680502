// Lists, reads and removes the runs of a project.
#include <algorithm>
#include <set>

#include "agents/core/event_json.hpp"
#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "base/text/strings.hpp"
#include "evals/attempt/attempt_record.hpp"
#include "evals/results/run_folder.hpp"

namespace sandfork {
namespace {

using namespace agents;
using namespace evals;

std::vector<fs::path> folders_in(const fs::path& parent) {
  std::vector<fs::path> folders;
  std::error_code missing;
  for (const fs::directory_entry& entry : fs::directory_iterator(parent, missing)) {
    if (entry.is_directory() && !entry.is_symlink()) folders.push_back(entry);
  }
  return folders;
}

/// Returns nothing if the record is unfinished or torn by a power cut. `--resume` then redoes it.
std::optional<Attempt> read_listing(const fs::path& folder) {
  try {
    Attempt attempt = attempt_from_json(read_record(folder / kResultFile));
    attempt.changes = {};
    for (SavedTurn& turn : attempt.turns) turn.state = std::string();
    return attempt;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::not_found && error.code() != ErrorCode::damaged) throw;
    return std::nullopt;
  }
}

/// Returns the id that `given` starts, or the latest id if it is empty. Only that reads other runs.
std::string resolve(const Runs& runs, const fs::path& project, const std::string& given) {
  const auto is_a_run = [](const fs::path& folder) {
    std::error_code missing;
    return !fs::is_symlink(folder, missing) && fs::exists(folder / kRunFile, missing);
  };
  if (is_plain_name(given) && is_a_run(runs_folder(project) / given)) return given;
  std::vector<std::string> fitting;
  for (const fs::path& folder : folders_in(runs_folder(project))) {
    if (folder.filename().native().starts_with(given) && is_a_run(folder))
      fitting.push_back(folder.filename());
  }
  if (fitting.size() == 1) return fitting[0];
  if (!fitting.empty() && !given.empty())
    fail_input(quote(given) + " is the start of several runs' ids; give more of the id");
  const std::vector<std::string> ids = runs.ids();
  if (ids.empty())
    fail(ErrorCode::not_found, "this project has no run yet; make one with `sandfork eval`");
  if (given.empty()) return ids.back();
  fail(ErrorCode::not_found,
       "this project has no run " + quote(given) + "; see `sandfork runs ls`");
}

std::set<std::string> snapshots_of(const Run& run) {
  std::set<std::string> ids;
  for (const Attempt& attempt : run.attempts) {
    ids.insert(attempt.base);
    for (const SavedTurn& turn : attempt.turns) ids.insert(turn.snapshot);
  }
  return ids;
}

/// Returns the snapshots of all the project's runs, except the run `left_out`.
std::set<std::string> snapshots_in(const Runs& runs, const std::string& left_out) {
  std::set<std::string> ids;
  for (const std::string& id : runs.ids()) {
    if (id != left_out) ids.merge(snapshots_of(runs.read(id)));
  }
  return ids;
}

}  // namespace

Lock evals::hold_run(const fs::path& project, const std::string& id) {
  auto lock = Lock::try_acquire(AT_FDCWD, runs_folder(project) / id);
  if (!lock)
    fail(ErrorCode::conflict, "the run " + id + " is still going on; wait for it, or stop it");
  return std::move(*lock);
}

Json evals::read_run_file(const fs::path& project, const std::string& id) {
  return read_record(runs_folder(project) / id / kRunFile);
}

Run evals::read_run_in(const fs::path& folder) {
  const Json record = read_record(folder / kRunFile);
  Run run{folder.filename(), time_from_json(record["started_ms"]), record["planned"].count(),
          record["baseline"].text()};
  for (const auto& [experiment, evals] : record["plan"].members()) {
    for (const auto& [eval, count] : evals.members()) run.plan[experiment][eval] = count.count();
  }
  for (const fs::path& experiment : folders_in(folder)) {
    for (const fs::path& eval : folders_in(experiment)) {
      for (const fs::path& number : folders_in(eval)) {
        auto attempt = read_listing(number);
        if (!attempt || std::to_string(attempt->number) != number.filename()) continue;
        // Paths are built from these names, so they come from the folders and not from a file.
        attempt->run = run.id;
        attempt->experiment = experiment.filename();
        attempt->eval = eval.filename();
        run.attempts.push_back(std::move(*attempt));
      }
    }
  }
  std::ranges::sort(run.attempts, {}, [](const Attempt& each) {
    return std::tie(each.experiment, each.eval, each.number);
  });
  return run;
}

std::vector<std::string> Runs::ids() const {
  std::set<std::pair<double, std::string>> by_time;
  for (const fs::path& folder : folders_in(runs_folder(project_))) {
    if (const auto text = read_file(AT_FDCWD, folder / kRunFile))
      by_time.emplace(Json::parse(*text)["started_ms"].number(), folder.filename());
  }
  std::vector<std::string> all;
  all.reserve(by_time.size());
  for (const auto& [time, id] : by_time) all.push_back(id);
  return all;
}

Run Runs::read(const std::string& run) const {
  return evals::read_run_in(runs_folder(project_) / resolve(*this, project_, run));
}

Attempt Runs::attempt(const Attempt& listed) const {
  Attempt whole = read_attempt(folder_of(project_, listed));
  whole.run = listed.run;
  whole.experiment = listed.experiment;
  whole.eval = listed.eval;
  return whole;
}

void Runs::remove(const std::string& run) const {
  if (run.empty()) fail_input("name the run to remove");
  const std::string id = resolve(*this, project_, run);
  const Lock held = evals::hold_run(project_, id);
  std::set<std::string> ours;
  std::set<std::string> provider_names{provider_.name()};
  Json record;
  // A damaged run can be removed too.
  succeeds([&] {
    record = evals::read_run_file(project_, id);
    const Run whole = read(id);
    ours = snapshots_of(whole);
    for (const Attempt& attempt : whole.attempts) provider_names.insert(attempt.provider);
    provider_names.insert(record["provider"].text());
  });
  std::set<std::string> others = snapshots_in(*this, id);
  bool owns_its_name = !record["imported"].is_true();
  // A copy of a project shares the snapshots of the original.
  std::error_code gone;
  if (const fs::path origin = record["project"].text();
      !origin.empty() && !fs::equivalent(origin, project_ / ".", gone)) {
    others.merge(snapshots_in(Runs({.provider = provider_, .project = origin}), ""));
    owns_its_name = owns_its_name && !fs::exists(runs_folder(origin) / id, gone);
  }
  if (record["imported"].is_true()) provider_names = {archiver().name()};
  for (const std::string& name : provider_names) {
    if (name.empty() || (name != provider_.name() && !provider_named_)) continue;
    const Provider provider = name == provider_.name() ? provider_ : provider_named_(name);
    for (const Snapshot& snapshot : provider.list_snapshots()) {
      const bool is_ours = (owns_its_name && snapshot.name.starts_with(snapshot_prefix(id))) ||
                           (snapshot.name.starts_with("run-") && ours.contains(snapshot.id));
      if (is_ours && !others.contains(snapshot.id)) provider.delete_snapshot(snapshot);
    }
  }
  fs::remove_all(runs_folder(project_) / id);
}

}  // namespace sandfork
