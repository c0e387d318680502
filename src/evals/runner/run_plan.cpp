#include "evals/runner/run_plan.hpp"

#include <algorithm>
#include <set>

#include "agents/adapters/agent_table.hpp"
#include "agents/core/definition.hpp"
#include "api/values/validate.hpp"
#include "api/values/variables.hpp"
#include "base/errors.hpp"
#include "base/hash/sha256.hpp"
#include "base/text/strings.hpp"
#include "evals/attempt/attempt_record.hpp"
#include "evals/checks/judge.hpp"
#include "evals/core/matcher.hpp"

namespace sandfork::evals {
namespace {

namespace fs = std::filesystem;

bool is_among(const std::vector<std::string>& patterns, const std::string& name) {
  const auto leaves_out = [](const std::string& pattern) { return pattern.starts_with('!'); };
  bool is_chosen = std::ranges::all_of(patterns, leaves_out);
  for (const std::string& pattern : patterns) {
    if (leaves_out(pattern) && matches_glob(pattern.substr(1), name)) return false;
    is_chosen = is_chosen || matches_glob(pattern, name);
  }
  return is_chosen;
}

std::set<std::string> experiment_names(const EvalOptions& options) {
  std::set<std::string> names;
  for (const std::string& given : options.experiments) names.insert(agents::experiment_name(given));
  std::set<std::string> all;
  for (const Experiment& defined : options.defined_experiments) {
    if (!all.insert(defined.name).second)
      fail_input("two experiments are named " + quote(defined.name));
  }
  std::error_code missing;
  for (const fs::path& file :
       fs::directory_iterator(options.project.project / "experiments", missing)) {
    if (options.defined_experiments.empty() && file.extension() == ".toml" &&
        !file.filename().native().starts_with('.'))
      all.insert(file.stem());
  }
  if (names.empty()) names = all;
  if (names.empty())
    fail_input("there is no experiment: write experiments/NAME.toml, or name `oracle` or `nop`");
  if (!options.baseline.empty()) names.insert(agents::experiment_name(options.baseline));
  return names;
}

/// Validates an experiment that a program defined, as `read_experiment` validates a file.
Experiment checked(const Experiment& defined) {
  validate_name("experiment", defined.name);
  const std::string who = "the experiment " + quote(defined.name);
  if (defined.attempts < 1 || defined.attempts > 100'000)
    fail_input(who + " needs from 1 to 100,000 attempts");
  if (defined.budget && !defined.model.prices &&
      agents::Definition::of(defined.agent).reports_cost != agents::ReportsCost::always)
    fail_input(who + " needs prices for its budget, since " + defined.agent.name() +
               " reports no cost");
  return defined;
}

Evals find_evals(const EvalOptions& options, const NameFilter& is_wanted) {
  if (options.defined_evals.empty())
    return options.tasks.empty()
               ? read_evals(options.project.project, options.provider_named, is_wanted)
               : read_tasks(options.tasks, is_wanted);
  if (!options.tasks.empty()) fail_input("give tasks or evals that are functions, not both");
  return adopt_evals(options.defined_evals, is_wanted);
}

/// Returns which of "experiments" and "evals" a program defined in place of files.
std::vector<std::string> defined_parts(const EvalOptions& options) {
  std::vector<std::string> parts;
  if (!options.defined_experiments.empty()) parts.emplace_back("experiments");
  if (!options.defined_evals.empty()) parts.emplace_back("evals");
  return parts;
}

Candidate read_candidate(const std::string& name, const EvalOptions& options,
                         bool is_for_regrading) {
  Candidate candidate{find_experiment(name, options)};
  if (is_for_regrading) return candidate;
  ModelOptions& model = candidate.experiment.model;
  if (!options.script.empty() || !options.replay.empty()) {
    model.script = options.script;
    model.replay = options.replay;
    model.record.clear();
  }
  if (!options.record.empty()) model.record = options.record;
  trying_to("run the experiment " + quote(name), [&] { candidate.experiment.agent.check(model); });
  return candidate;
}

/// Hashes the table `[agent]` as it is written, so that a variable in it may change its value.
std::string digest_of_agent(const fs::path& project, const std::string& experiment) {
  const auto file = environments::Setting::read(project / "experiments" / (experiment + ".toml"));
  Sha256 hash;
  hash.add_field(file ? file["agent"].json() : "");
  return hash.finish();
}

void review_providers(const RunPlan& plan, const OnProgress& on_progress) {
  std::set<std::string> notices;
  for (const auto& [candidate, eval] : plan.pairings) {
    for (std::string& notice :
         review_provider(candidate->experiment, eval->provider_for(candidate->experiment)))
      notices.insert(std::move(notice));
  }
  for (const std::string& notice : notices) {
    if (on_progress) on_progress({Progress::Kind::notice, notice});
  }
}

void require_judge(const Experiment& experiment) {
  const Judge judge(experiment);
  if (experiment.budget && !judge.has_prices())
    fail_input("the experiment " + quote(experiment.name) +
               " has a budget, so its judge needs `prices`");
}

void require_matches(const std::vector<std::string>& patterns, const std::set<std::string>& names,
                     const std::string& where) {
  for (const std::string& pattern : patterns) {
    const auto matches = [&](const std::string& name) { return matches_glob(pattern, name); };
    if (!pattern.starts_with('!') && std::ranges::none_of(names, matches))
      fail_input(where + ": no eval matches " + quote(pattern));
  }
}

}  // namespace

Experiment find_experiment(const std::string& name, const EvalOptions& options) {
  const fs::path& project = options.project.project;
  const auto defined = std::ranges::find(options.defined_experiments, name, &Experiment::name);
  if (defined != options.defined_experiments.end()) {
    Experiment experiment = checked(*defined);
    if (!options.provider.empty()) experiment.environment.provider = options.project.provider;
    return experiment;
  }
  const bool is_built_in = (name == "oracle" || name == "nop") &&
                           !fs::exists(project / "experiments" / (name + ".toml"));
  return is_built_in ? Experiment{name, agents::agent_of_kind(name, project), {}, options.project}
                     : read_experiment(name, options.project, options.provider_named);
}

RunPlan RunPlan::read(EvalOptions options, bool is_for_regrading) {
  if (!options.provider.empty()) {
    options.project.provider = options.provider_named(options.provider);
    options.provider_named = [chosen = options.project.provider](const std::string&) {
      return chosen;
    };
  }
  std::vector<std::shared_ptr<Candidate>> candidates;
  for (const std::string& name : experiment_names(options))
    candidates.push_back(
        std::make_shared<Candidate>(read_candidate(name, options, is_for_regrading)));
  const bool has_tasks = !options.tasks.empty();
  std::set<std::string> all_names;
  const auto takes = [&](const Candidate& candidate, const std::string& name) {
    return has_tasks || is_among(candidate.experiment.evals, name);
  };
  const auto is_wanted = [&](const std::string& name) {
    all_names.insert(name);
    return is_among(options.only, name) &&
           std::ranges::any_of(candidates, [&](const auto& each) { return takes(*each, name); });
  };
  const Evals evals = find_evals(options, is_wanted);
  require_matches(options.only, all_names, "--only");

  for (const auto& eval : evals) {
    if (!eval->has_checks() && options.on_progress)
      options.on_progress(
          {Progress::Kind::notice,
           printable(eval->name()) + " has no [[check]], so its attempts are not graded"});
  }

  RunPlan plan;
  for (const auto& candidate : candidates) {
    const Experiment& experiment = candidate->experiment;
    if (!has_tasks)
      require_matches(experiment.evals, all_names,
                      "experiments/" + experiment.name + ".toml: evals");
    if (experiment.judge && !is_for_regrading) require_judge(experiment);
    for (const auto& eval : evals) {
      if (!takes(*candidate, eval->name())) continue;
      eval->require_compatible(experiment, is_for_regrading);
      const EnvironmentOptions environment = eval->environment_for(experiment);
      with_host_values(environment.env, environment.host_env);  // It fails if one is not set.
      plan.pairings.push_back({candidate, eval});
    }
  }
  if (!is_for_regrading) review_providers(plan, options.on_progress);
  if (plan.pairings.empty())
    fail_input("there is no eval to run: write evals/NAME/eval.toml, or give --tasks");
  return plan;
}

const RunPlan::Pairing* RunPlan::find(const Attempt& attempt) const {
  const auto found = std::ranges::find_if(pairings, [&](const Pairing& each) {
    return each.candidate->experiment.name == attempt.experiment &&
           each.eval->name() == attempt.eval;
  });
  return found == pairings.end() ? nullptr : &*found;
}

std::size_t RunPlan::attempts() const {
  std::size_t count = 0;
  for (const Pairing& pairing : pairings) count += pairing.candidate->experiment.attempts;
  return count;
}

std::vector<Json::Member> RunPlan::describe(const EvalOptions& options) const {
  const auto path = [&](const fs::path& given) {
    return path_for_run_file(options.project.project, given);
  };
  std::map<std::string, std::vector<Json::Member>> counts;
  for (const auto& [candidate, eval] : pairings)
    counts[candidate->experiment.name].emplace_back(eval->name(), candidate->experiment.attempts);
  std::vector<std::string> names;
  std::vector<Json::Member> digests;
  std::vector<Json::Member> by_experiment;
  for (const auto& [name, by_eval] : counts) {
    names.push_back(name);
    digests.emplace_back(name, digest_of_agent(options.project.project, name));
    by_experiment.emplace_back(name, Json::object(by_eval));
  }
  return {{"planned", attempts()},
          {"plan", Json::object(by_experiment)},
          {"experiments", names},
          {"agents", Json::object(digests)},
          {"defined", defined_parts(options)},
          {"only", options.only},
          {"baseline", or_null(agents::experiment_name(options.baseline))},
          {"tasks", path(options.tasks)},
          {"script", path(options.script)},
          {"replay", path(options.replay)},
          {"record", path(options.record)},
          {"provider", or_null(options.provider)}};
}

void recall_options(const Json& run, EvalOptions& options) {
  if (!run["experiments"].is_array())
    fail_input("the run " + quote(run["id"].text()) + " answers one prompt, and has no evals");
  if (const auto parts = run["defined"].texts(); parts != defined_parts(options))
    fail_input("the run " + quote(run["id"].text()) +
               (parts.empty()
                    ? " used the project's files, not a program's experiments or evals"
                    : " needs the " + join(parts, " and ") + " that its program defined"));
  // A user who gives a script must not silently get the real model in its place.
  const auto require_same = [&](const char* key, bool is_given, const Json& given) {
    if (is_given && given != run[key])
      fail_input("the run " + quote(run["id"].text()) + " was made with another `" + key +
                 "`; leave that option out");
  };
  const auto recall_path = [&](const char* key, fs::path& path) {
    require_same(key, !path.empty(), path_for_run_file(options.project.project, path));
    path = path_from_run_file(options.project.project, run[key]);
  };
  require_same("only", !options.only.empty(), options.only);
  options.experiments = run["experiments"].texts();
  options.only = run["only"].texts();
  if (options.baseline.empty()) options.baseline = run["baseline"].text();
  recall_path("tasks", options.tasks);
  recall_path("script", options.script);
  recall_path("replay", options.replay);
  recall_path("record", options.record);
  options.provider = run["provider"].text();
}

}  // namespace sandfork::evals
