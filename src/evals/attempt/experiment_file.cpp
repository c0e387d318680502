// Reads and validates experiments/NAME.toml.
#include <sandfork/experiment.hpp>

#include "agents/adapters/agent_table.hpp"
#include "agents/core/definition.hpp"
#include "api/values/validate.hpp"
#include "base/text/strings.hpp"
#include "environments/project.hpp"

namespace sandfork {
namespace {

using environments::Setting;

constexpr int kFormat = 1;
constexpr double kHighestPrice = 1e6;

std::optional<Prices> read_prices(const Setting& table) {
  if (!table) return std::nullopt;
  table.allow_only({"input", "output", "cache_read", "cache_creation"});
  const auto optional = [&](const char* key) {
    return table[key] ? std::optional(table[key].number(0, kHighestPrice)) : std::nullopt;
  };
  return Prices{table.required("input").number(0, kHighestPrice),
                table.required("output").number(0, kHighestPrice), optional("cache_read"),
                optional("cache_creation")};
}

std::filesystem::path read_path(const Setting& setting, const std::filesystem::path& project,
                                bool must_exist) {
  if (!setting) return {};
  std::filesystem::path path = (project / setting.text()).lexically_normal();
  if (must_exist && !std::filesystem::is_regular_file(path))
    setting.refuse("the project has no file " + quote(setting.text()));
  return path;
}

std::optional<JudgeOptions> read_judge(const Setting& table, const std::filesystem::path& project) {
  if (!table) return std::nullopt;
  table.allow_only({"model", "api_key", "base_url", "script", "prices"});
  if (!table["script"]) table.required("model");
  return JudgeOptions{table["model"].text_or_empty(), table["api_key"].expanded_or_empty(),
                      table["base_url"].expanded_or_empty(),
                      read_path(table["script"], project, true), read_prices(table["prices"])};
}

}  // namespace

std::string agents::experiment_name(const std::string& name_or_file) {
  const std::filesystem::path file = std::filesystem::path(name_or_file).lexically_normal();
  const bool is_its_file = file.extension() == ".toml" &&
                           (!file.has_parent_path() || file.parent_path() == "experiments");
  return is_its_file ? file.stem().native() : name_or_file;
}

Experiment read_experiment(const std::string& name_or_file, const EnvironmentOptions& environment,
                           const ProviderNamed& provider_named) {
  const std::string name = agents::experiment_name(name_or_file);
  validate_name("experiment", name);
  const std::filesystem::path& project = environment.project;
  const Setting top =
      Setting::read_existing((project / "experiments" / (name + ".toml")).lexically_normal());
  top.require_format(kFormat);
  const std::vector<std::string> keys{
      "format",  "description", "model",      "reasoning_effort", "prices",     "script", "record",
      "replay",  "evals",       "attempts",   "timeout",          "early_exit", "budget", "judge",
      "retries", "agent",       "environment"};
  top.allow_only(keys);
  const Setting agent = top.required("agent");
  for (const std::string& key : keys) {
    if (agent[key]) agent[key].refuse("it belongs at the top of the file, above the line [agent]");
  }

  Experiment experiment{
      .name = name,
      .agent = agents::read_agent(agent, project),
      .model = {top["model"].text_or_empty(), top["reasoning_effort"].text_or_empty(),
                read_prices(top["prices"]), read_path(top["script"], project, true),
                read_path(top["replay"], project, true), read_path(top["record"], project, false)},
      .environment = environment,
      .description = top["description"].text_or_empty(),
      .evals = top["evals"].text_or_texts()};
  environments::override_environment(experiment.environment, top["environment"], provider_named);
  if (top["attempts"])
    experiment.attempts = static_cast<std::size_t>(top["attempts"].integer(1, 100'000));
  if (top["retries"]) experiment.retries = static_cast<std::size_t>(top["retries"].integer(0, 100));
  if (top["timeout"]) experiment.timeout = top["timeout"].duration();
  if (top["early_exit"]) experiment.early_exit = top["early_exit"].boolean();
  if (const Setting budget = top["budget"]) {
    experiment.budget = budget.number(0, kHighestPrice);
    if (!experiment.model.prices &&
        agents::Definition::of(experiment.agent).reports_cost != agents::ReportsCost::always)
      budget.refuse("it needs `prices`, since " + experiment.agent.name() + " reports no cost");
  }
  experiment.judge = read_judge(top["judge"], project);
  experiment.masked_variables = top.expanded_variables();
  return experiment;
}

}  // namespace sandfork
