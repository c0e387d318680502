#include "evals/core/start.hpp"

#include "evals/attempt/attempt_recorder.hpp"

namespace sandfork::evals {

Start Start::prepare(const EnvironmentOptions& environment,
                     const agents::Installation& installation,
                     const environments::Extension& extension, const TaskOptions& options) {
  if (environment.provider.capabilities().supports(Capability::snapshot))
    return {environment, installation.prepare(environment, extension, options).id};
  return {.environment = environment,
          .prepare_afresh = [environment, extension, &installation](const TaskOptions& each) {
            return installation.prepare_afresh(environment, extension, each);
          }};
}

std::optional<Sandbox> Start::open(const TaskOptions& options) const {
  if (prepare_afresh) return prepare_afresh(options);
  if (snapshot.empty()) return std::nullopt;
  return create_sandbox(copy_of(snapshot, environment, options.stop));
}

}  // namespace sandfork::evals
