#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <sandfork/environment.hpp>
#include <sandfork/error.hpp>

namespace sandfork::environments {

/// A step that an upper layer adds to the user's. What it throws passes as it is.
struct Stage {
  /// Stands for all that it does.
  std::string key{};
  std::function<void(const Sandbox&)> run{};
  /// As that of a `PrepareStep`.
  std::string nonce{};
};

struct Extension {
  /// `gc` keeps a project's latest template for each purpose.
  std::string purpose{};
  /// After the user's steps, and before them.
  std::vector<Stage> stages{};
  std::vector<Stage> early_stages{};
  /// The environment's `image` wins over the project's Dockerfile.
  bool ignores_dockerfile = false;
  /// In place of the image and the project's files.
  std::optional<SnapshotRef> from{};
  /// In place of the defaults.
  std::optional<std::string> cwd{};
  std::string user{};
  /// For the sandboxes of the steps and stages. The template inherits them.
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

/// A template is the last of a chain of snapshots: the seeded files, each step, and the settings
/// for sessions. Each is named by a key that covers all before it, so a chain is made only from the
/// first link that is missing.
Snapshot prepare_template(const EnvironmentOptions& environment, const TaskOptions& options,
                          const Extension& extension = {});

/// For a provider without snapshots: creates a sandbox as `create` says, and does all the steps in
/// it.
Sandbox prepare_afresh(const EnvironmentOptions& environment, const TaskOptions& options,
                       const Extension& extension, const CreateOptions& create);

/// The image of the Dockerfile in `context`, cached as a project's is.
Image build_context(const EnvironmentOptions& environment, const std::filesystem::path& context,
                    const TaskOptions& options);

}  // namespace sandfork::environments
