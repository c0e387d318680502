#include "evals/core/eval.hpp"

#include <algorithm>

#include "api/values/network_values.hpp"
#include "base/hash/sha256.hpp"
#include "environments/cache.hpp"
#include "environments/project.hpp"
#include "environments/settings_file.hpp"

namespace sandfork::evals {
namespace {

namespace fs = std::filesystem;

/// Variables are hashed as the files spell them, so that rotating a key is not an edit.
std::string digest_of_environment(const EnvironmentOptions& environment, const std::string& name,
                                  const TaskOptions& options) {
  const NetworkPolicy network = policy_or_default(environment.network);
  const Limits& limits = environment.limits;
  std::vector<std::string> texts{
      Json::array({environment.image, to_string(network.mode), network.allow, network.deny,
                   limits.cpus, limits.memory, limits.disk, limits.pids})
          .dump()};
  for (const auto& [variable, value] : environment.env) texts.push_back(variable);
  const fs::path& project = environment.project;
  if (project.empty()) return digest_of_all(texts);
  for (const fs::path& file :
       {project / "sandfork.toml", project / "experiments" / (name + ".toml")}) {
    if (const auto env = environments::Setting::read(file)["environment"]["env"])
      texts.push_back(env.json());
  }
  texts.push_back(environments::tree_digest(fs::absolute(project / "sandbox"),
                                            environments::Cache(environment.provider), options));
  return digest_of_all(texts);
}

}  // namespace

StartPoint StartPoint::prepare(const EnvironmentOptions& environment,
                               const agents::Installation& installation,
                               const environments::TemplateExtension& extension,
                               const TaskOptions& options) {
  if (environment.provider.capabilities().supports(Capability::snapshot))
    return {environment, installation.prepare(environment, extension, options).id};
  return {.environment = environment,
          .prepare_afresh = [environment, extension, &installation](const TaskOptions& each) {
            return installation.prepare_afresh(environment, extension, each);
          }};
}

std::optional<Sandbox> StartPoint::open(const TaskOptions& options) const {
  if (prepare_afresh) return prepare_afresh(options);
  if (snapshot.empty()) return std::nullopt;
  return create_sandbox(copy_of(snapshot, environment, options.stop));
}

EnvironmentOptions Eval::environment_for(const Experiment& experiment) const {
  EnvironmentOptions environment = experiment.environment;
  adjust(environment);
  environment.limits = environments::limits_for_attempts(environment);
  return environment;
}

RecordMask Eval::mask_for(const Experiment& experiment) const {
  RecordMask mask(experiment, environment_for(experiment));
  mask.add_variables(own_variables());
  return mask;
}

Digests Eval::digests(const Experiment& experiment, const TaskOptions& options) const {
  Digests all = own_digests(experiment, options);
  const EnvironmentOptions environment = environment_for(experiment);
  std::string& own = all["environment"];
  own = digest_of_all({own, digest_of_environment(environment, experiment.name, options)});
  std::vector<std::string> steps;
  std::ranges::transform(environment.prepare, std::back_inserter(steps), &PrepareStep::text);
  all["prepare"] = digest_of_all(steps);
  all["timeout"] = digest_of_all(
      {all["timeout"], experiment.timeout ? std::to_string(experiment.timeout->count()) : ""});
  all["reasoning_effort"] = digest_of_all({experiment.model.reasoning_effort});
  if (!experiment.revision.empty()) all["agent"] = digest_of_all({experiment.revision});
  if (all.contains("judge"))
    all["judge"] = digest_of_all({experiment.judge ? experiment.judge->model : ""});
  return all;
}

Experiment within_timeout(Experiment experiment, const Timeout& of_eval) {
  constexpr std::chrono::minutes kDefault{30};
  experiment.timeout = std::min(of_eval.value_or(experiment.timeout.value_or(kDefault)),
                                experiment.timeout.value_or(std::chrono::milliseconds::max()));
  return experiment;
}

std::string digest_of_all(const std::vector<std::string>& texts) {
  constexpr std::size_t kDigitsKept = 16;
  Sha256 hash;
  for (const std::string& text : texts) hash.add_field(text);
  return digits_of(hash.finish()).substr(0, kDigitsKept);
}

}  // namespace sandfork::evals
