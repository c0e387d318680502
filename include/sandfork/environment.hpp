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

/// A shell command, or a callback. Each step gets a new sandbox with the files of the step before.
class PrepareStep {
 public:
  using Callback = std::function<void(const Sandbox&)>;

  // NOLINTBEGIN(google-explicit-constructor): a list of commands is the point.
  PrepareStep(const char* command) : text_(command) {}
  PrepareStep(std::string command) : text_(std::move(command)) {}
  // NOLINTEND(google-explicit-constructor)
  /// `revision` stands for all that the callback does: it runs again only when that changes. It
  /// fails by throwing.
  ///
  /// If no revision can stand for all of it, give a random `nonce` too. Only a step with the same
  /// nonce then reuses the result, and `collect_templates` does not keep the result for later.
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
  /// Required.
  Provider provider{};
  /// The folder that may hold `sandbox/Dockerfile`, `sandbox/workspace/` and `sandbox/skills/`, and
  /// to which the sessions belong. Default: none.
  std::filesystem::path project{};
  /// Default: `default`. A Dockerfile wins over it.
  std::optional<std::string> image{};
  /// Also for the images that a Dockerfile names.
  PullPolicy pull_policy = PullPolicy::if_not_present;
  Env env{};
  std::vector<PrepareStep> prepare{};
  /// These two are for the steps alone. Default: `allow_all`.
  std::optional<NetworkPolicy> prepare_network{};
  std::vector<Secret> prepare_secrets{};
  /// These two are for sessions. Default: `allow_all`.
  std::optional<NetworkPolicy> network{};
  std::vector<Secret> secrets{};
  /// For the build, the steps and sessions.
  bool trust_host_ca = false;
  /// For sessions and attempts, not for the steps. It takes no `ttl`.
  Limits limits{};
  /// As in `CreateOptions`. Records of attempts mask the values that it reads.
  Env host_env{};
};

inline constexpr std::chrono::minutes kDefaultIdle{5};

/// As in `CreateOptions`. All but `network` and `host_ports` matter only when the session is new.
struct OpenOptions {
  /// In place of the template.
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
  /// Shares the sandbox of that session, and opens it if need be. The handle can neither stop nor
  /// destroy it, and `network` cannot change its policy.
  std::string parent{};
  std::stop_token stop{};
  OnProgress on_progress{};
};

/// Cheap to copy, and safe to share between threads. It looks at the project's files afresh each
/// time it needs its template.
class Environment {
 public:
  const EnvironmentOptions& options() const { return *options_; }

  /// Returns the template, a snapshot, after making those steps of it that are not cached.
  Snapshot prepare(const TaskOptions& options = {}) const;

  /// Starts the session's sandbox, or creates it, in one step. It is detached and durable. If it
  /// stops, the next command or file call starts it again. A session's name is any text. Each
  /// project has its own sessions, and environments without a project share theirs.
  Sandbox open(const std::string& session, const OpenOptions& options = {}) const;
  /// Without starting it.
  std::optional<Sandbox> find(const std::string& session) const;
  /// Succeeds if it is already gone, and then returns false.
  bool destroy(const std::string& session) const;

 private:
  friend Environment environment(EnvironmentOptions options);
  explicit Environment(EnvironmentOptions options);

  std::shared_ptr<const EnvironmentOptions> options_;
};

Environment environment(EnvironmentOptions options);
/// The same, with `image` set.
Environment image(std::string reference, EnvironmentOptions options);
/// The same, to show that a Dockerfile is used. It takes no `image`.
Environment dockerfile(EnvironmentOptions options);

using ProviderNamed = std::function<Provider(const std::string& name)>;

/// Reads the `sandfork.toml` of a project, if it has one. `provider_named` gets the name in it, or
/// `local`. A value of `env` with `${VAR}` goes into `host_env`, and also into `env` if `VAR` is
/// set.
EnvironmentOptions read_project(const std::filesystem::path& project,
                                const ProviderNamed& provider_named);

/// Deletes the templates that no sandbox was opened from and that no project has had as its latest
/// in the last 30 days; then the images that were pulled or built on the way, unless a sandbox or
/// snapshot began with them; and downloads that went unused for as long. Does nothing while a
/// template is being prepared.
std::vector<Finding> collect_templates(const Provider& provider);

}  // namespace sandfork
