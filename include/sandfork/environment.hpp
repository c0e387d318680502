// Describing a sandbox once, preparing it once, and opening a copy for each session.
#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <sandfork/sandbox.hpp>

namespace sandfork {

/// A step is a shell command or a callback. Each step gets a new sandbox with the files of the step
/// before.
class PrepareStep {
 public:
  using Callback = std::function<void(const Sandbox&)>;

  // NOLINTBEGIN(google-explicit-constructor): a list of commands is the point.
  PrepareStep(const char* command) : text_(command) {}
  PrepareStep(std::string command) : text_(std::move(command)) {}
  // NOLINTEND(google-explicit-constructor)
  /// The callback runs again only when `revision` changes, so that must cover all that the callback
  /// does. The callback fails by throwing.
  ///
  /// If no revision can cover it all, give a random `nonce` too. Only a step with the same nonce
  /// then reuses the result, and `collect_templates` does not keep the result for later.
  PrepareStep(std::string revision, Callback callback, std::string nonce = "")
      : text_(std::move(revision)), callback_(std::move(callback)), nonce_(std::move(nonce)) {}

  /// The command or the revision.
  const std::string& text() const { return text_; }
  const Callback& callback() const { return callback_; }
  const std::string& nonce() const { return nonce_; }

 private:
  std::string text_;
  Callback callback_;
  std::string nonce_;
};

struct EnvironmentOptions {
  /// The provider on which the steps and the sandboxes run. Required.
  Provider provider{};
  /// The folder that may hold `sandbox/Dockerfile`, `sandbox/workspace/` and `sandbox/skills/`, and
  /// to which the sessions belong. Default: none.
  std::filesystem::path project{};
  /// The image to start from. Default: `default`. The project's Dockerfile wins over it.
  std::optional<std::string> image{};
  /// The policy applies also to the images that a Dockerfile names.
  PullPolicy pull_policy = PullPolicy::if_not_present;
  Env env{};
  std::vector<PrepareStep> prepare{};
  /// The policy and the secrets of the steps alone. The policy defaults to `allow_all`.
  std::optional<NetworkPolicy> prepare_network{};
  std::vector<Secret> prepare_secrets{};
  /// The policy and the secrets of the environment's sandboxes. The policy defaults to `allow_all`.
  std::optional<NetworkPolicy> network{};
  std::vector<Secret> secrets{};
  /// Adds this machine's trusted certificates to the build, the steps and the sandboxes.
  bool trust_host_ca = false;
  /// The limits of the environment's sandboxes, but not of its steps. `ttl` must be unset.
  Limits limits{};
  /// The same as `CreateOptions::host_env`. Records of attempts mask the values that it reads.
  Env host_env{};
};

inline constexpr std::chrono::minutes kDefaultIdle{5};

/// The fields mean what they do in `CreateOptions`. Only `network` and `host_ports` affect a
/// session that already exists.
struct OpenOptions {
  /// A snapshot to start from, in place of the template.
  std::optional<SnapshotRef> from{};
  std::optional<std::string> cwd{};
  Env env{};
  std::string user{};
  std::optional<NetworkPolicy> network{};
  /// A session that exists gets these in addition to its own.
  std::optional<std::vector<HostPort>> host_ports{};
  std::optional<std::vector<Secret>> secrets{};
  Limits limits{};
  Labels labels{};
  std::optional<bool> rename_assist{};
  Timeout idle = kDefaultIdle;
  /// Another session whose sandbox this one shares, and which is opened if need be. The handle can
  /// neither stop nor destroy that sandbox, and `network` cannot change its policy.
  std::string parent{};
  std::stop_token stop{};
  OnProgress on_progress{};
};

/// An image with the steps that prepare it. It is cheap to copy, and safe to share between threads.
/// It reads the project's files again each time that it needs its template.
class Environment {
 public:
  const EnvironmentOptions& options() const { return *options_; }

  /// Runs the steps that are not cached, and returns the template, which is a snapshot.
  Snapshot prepare(const TaskOptions& options = {}) const;

  /// Creates a copy of the template, or of the snapshot `options.from`, on the environment's
  /// provider. The environment's settings fill in what `options` leaves unset.
  [[nodiscard]] Sandbox create_sandbox(const CreateOptions& options = {}) const;

  /// Starts the session's sandbox, or creates it, in one step. The sandbox is detached and durable.
  /// If it stops, the next command or file call starts it again. A session's name is any text. Each
  /// project has its own sessions, and environments without a project share theirs.
  Sandbox open(const std::string& session, const OpenOptions& options = {}) const;
  /// Returns the session's sandbox, without starting it.
  std::optional<Sandbox> find(const std::string& session) const;
  /// Destroys the session's sandbox. Returns false if there is none.
  bool destroy(const std::string& session) const;

 private:
  friend Environment environment(EnvironmentOptions options);
  explicit Environment(EnvironmentOptions options);

  std::shared_ptr<const EnvironmentOptions> options_;
};

/// Checks the options, and returns an environment with them. Nothing is prepared yet.
Environment environment(EnvironmentOptions options);
/// Calls `environment` with `image` set to `reference`.
Environment image(std::string reference, EnvironmentOptions options);
/// Calls `environment`, and makes clear that a Dockerfile is used. It refuses an `image`.
Environment dockerfile(EnvironmentOptions options);

using ProviderNamed = std::function<Provider(const std::string& name)>;

/// Reads the `sandfork.toml` of a project, if it has one. `provider_named` gets the provider's name
/// from that file, or `local`. A value of `env` with `${VAR}` goes into `host_env`, and also into
/// `env` if `VAR` is set.
EnvironmentOptions read_project(const std::filesystem::path& project,
                                const ProviderNamed& provider_named);

/// Deletes the templates that no sandbox was opened from and that no project has had as its latest
/// in the last 30 days. It also deletes downloads that were unused for as long, and the images that
/// were pulled or built for templates, unless a sandbox or snapshot began with them. It does
/// nothing while a template is being prepared.
std::vector<Finding> collect_templates(const Provider& provider);

}  // namespace sandfork
