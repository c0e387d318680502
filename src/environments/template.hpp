// Builds an environment's template as a chain of cached snapshots, one for each step.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <sandfork/environment.hpp>
#include <sandfork/error.hpp>

namespace sandfork::environments {

/// A step that an upper layer adds to the user's steps. Its exceptions pass through unchanged.
struct Stage {
  /// The cache key, which must cover all that `run` does.
  std::string key{};
  std::function<void(const Sandbox&)> run{};
  /// An addition to the cache key, as in `PrepareStep`.
  std::string nonce{};
};

struct TemplateExtension {
  /// What the template is for. `gc` keeps a project's latest template for each purpose.
  std::string purpose{};
  /// `stages` run after the user's steps, and `early_stages` before them.
  std::vector<Stage> stages{};
  std::vector<Stage> early_stages{};
  /// Whether the environment's `image` is used even if the project has a Dockerfile.
  bool ignores_dockerfile = false;
  /// A snapshot to start from, in place of the image and the project's files.
  std::optional<SnapshotRef> from{};
  /// The working directory and the user, if they differ from the defaults.
  std::optional<std::string> cwd{};
  std::string user{};
  /// The limits of the sandboxes that run the steps and stages. The template inherits them.
  Limits limits{};
};

/// A step of `prepare` has failed.
class StepFailure : public Error {
 public:
  StepFailure(const std::string& message, std::string output)
      : Error(ErrorCode::step_failed, message),
        output_(std::make_shared<const std::string>(std::move(output))) {}

  /// The last lines that the step printed.
  const std::string& output() const { return *output_; }

 private:
  std::shared_ptr<const std::string> output_;
};

/// Throws a `Mistake` if a step runs a script with Windows line ends from that folder of the host,
/// which is copied to the workspace.
void require_unix_steps(const EnvironmentOptions& environment, const std::filesystem::path& folder);

/// Returns the last of a chain of snapshots: the project's files, each step, and the settings for
/// sessions. Each cache key covers all before it, so work starts at the first missing snapshot.
Snapshot prepare_template(const EnvironmentOptions& environment, const TaskOptions& options,
                          const TemplateExtension& extension = {});

/// Creates a sandbox as `create` says and runs all steps in it, for a provider without snapshots.
Sandbox prepare_afresh(const EnvironmentOptions& environment, const TaskOptions& options,
                       const TemplateExtension& extension, const CreateOptions& create);

/// Builds the Dockerfile in `context`, and caches its image like a project's.
Image build_context(const EnvironmentOptions& environment, const std::filesystem::path& context,
                    const TaskOptions& options);

}  // namespace sandfork::environments
