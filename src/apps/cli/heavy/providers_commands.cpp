// The commands `providers`, which lists capabilities and credentials, and `providers check`.
#include <algorithm>
#include <csignal>

#include <sandfork/providers.hpp>

#include "apps/cli/heavy/commands.hpp"
#include "apps/cli/output.hpp"
#include "apps/cli/signals.hpp"
#include "apps/conformance/conformance.hpp"
#include "base/json/json.hpp"
#include "base/text/strings.hpp"
#include "remote/provider_list/declarations.hpp"

namespace sandfork::cli {
namespace {

using Role = remote::Variable::Role;

/// Describes a provider. It says which variables are set, and never shows their values.
Json describe_provider(const std::string& name) {
  std::vector<Json::Member> modes;
  for (const auto& [capability, mode] : make_provider(name).capabilities())
    modes.emplace_back(to_string(capability), to_string(mode));
  std::vector<Json> variables;
  std::string checked_against = "the kernel";
  if (name != "local") {
    const remote::Declaration& declaration = remote::declaration_of(name);
    const remote::Variables values(name, declaration.variables, {});
    for (const remote::Variable& variable : declaration.variables) {
      const auto is_set = [&](const std::string& each) { return values.is_set_as(each); };
      variables.push_back(
          Json::object({{"names", variable.names},
                        {"required", variable.role == Role::key || variable.role == Role::account},
                        {"set", std::ranges::any_of(variable.names, is_set)}}));
    }
    checked_against = declaration.checked_against;
  }
  return Json::object({{"id", name},
                       {"capabilities", Json::object(modes)},
                       {"variables", variables},
                       {"checked_against", checked_against}});
}

std::string credentials_of(const Json& provider) {
  std::vector<std::string> parts;
  for (const Json& variable : provider["variables"].items()) {
    const bool is_set = variable["set"].is_true();
    if (is_set || variable["required"].is_true())
      parts.push_back(join(variable["names"].texts(), " or ") + (is_set ? ": set" : ": missing"));
  }
  return parts.empty() ? "none needed" : join(parts, ", ");
}

int list_providers(const Arguments& arguments) {
  const Json all = array_of(provider_names(), describe_provider);
  if (arguments.has("--json")) {
    print(all.pretty());
    return 0;
  }
  Table details;
  for (const Json& provider : all.items()) {
    details.push_back({provider["id"].text(), "credentials", credentials_of(provider)});
    details.push_back({"", "checked against", provider["checked_against"].text()});
  }
  print(align(remote::capability_table()) + "\n" + align(details));
  return 0;
}

int check(const Arguments& arguments) {
  using conformance::CheckOutcome;
  const Provider provider = make_provider(arguments.get("PROVIDER"));
  const Interruption interruption;
  ProgressLine progress;
  std::vector<Json> results;
  std::map<std::string, int> counts;
  conformance::check_provider(
      provider, {interruption.token(), progress.callback()}, [&](const CheckOutcome& outcome) {
        progress.clear();
        ++counts[outcome.verdict];
        results.push_back(Json::object({{"id", outcome.name},
                                        {"verdict", outcome.verdict},
                                        {"reason", or_null(outcome.reason)}}));
        if (arguments.has("--json")) return;
        print(outcome.verdict + std::string(9 - outcome.verdict.size(), ' ') + outcome.name +
              (outcome.reason.empty() ? "" : ": " + printable(outcome.reason)) + "\n");
      });
  progress.clear();
  if (arguments.has("--json")) print(Json(results).pretty());
  if (interruption.token().stop_requested()) return -SIGINT;
  print_notice(std::to_string(counts["passed"]) + " passed, " + std::to_string(counts["failed"]) +
               " failed, " + std::to_string(counts["skipped"]) + " skipped");
  return counts["failed"] > 0 ? kFailed : 0;
}

}  // namespace

HeavyCommands providers_commands() {
  return {{"providers", {json_flag()}, list_providers},
          {"providers check", {positional("PROVIDER", "The provider's name"), json_flag()}, check}};
}

}  // namespace sandfork::cli
