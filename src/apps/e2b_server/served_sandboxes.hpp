// Tracks the sandboxes that clients have created, with their tokens, settings and deadlines. Its
// records outlive the server, and each sandbox's keeper enforces the deadline.
#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <sandfork/environment.hpp>
#include <sandfork/sandbox.hpp>

#include "api/expiry.hpp"
#include "apps/e2b_server/network_policy.hpp"
#include "apps/e2b_server/paging.hpp"
#include "apps/e2b_server/records.hpp"
#include "apps/e2b_server/templates.hpp"
#include "base/json/json.hpp"

namespace sandfork::e2b_server {

struct FolderWatcher;

/// What the server keeps about a sandbox only in memory.
struct TransientState {
  struct Sample {
    Time taken{};
    std::chrono::nanoseconds cpu_time{};
    Json metrics{};
  };

  std::mutex mutex;
  /// The `envs`, `cwd` and `tag` that each process was started with, by its sandfork id.
  std::map<std::string, Json> processes;
  std::map<std::string, std::shared_ptr<FolderWatcher>> watchers;
  std::deque<Sample> samples;
};

inline constexpr std::chrono::seconds kDefaultTimeout{300};
/// The metadata key with which a client asks for a session. Its value is the session's name.
inline constexpr const char* kSessionKey = "sandfork.session";

/// The settings that a client chose for a sandbox. Its forks inherit them.
struct SandboxSettings {
  std::string template_id{};
  std::string alias{};
  Labels metadata{};
  /// `network` and `has_internet` are stored as the client gave them.
  Json network{};
  std::optional<bool> has_internet{};
  Expiry::Action at_deadline = Expiry::Action::destroy;
  bool resumes_on_use = false;
  Startup startup{};
  /// The policy of the session's project, if this is a session or derives from one. It still
  /// applies if the server is later started in another project.
  NetworkBound project_network{};

  bool has_public_ports() const { return network["allowPublicTraffic"] != Json(false); }
  /// Replaces the outbound rules, and leaves the settings of the ports as they are.
  void set_egress(const Json& rules, std::optional<bool> internet);
  /// Applies the settings that may change when a session is opened again.
  void reopen(const SandboxSettings& asked, bool changes_egress);
};

struct ServedSandbox {
  /// The id that clients use.
  std::string id{};
  /// The name or id that the provider uses. It equals `id` unless the sandbox is a session's.
  std::string sandbox{};
  /// An idempotency key or a session's name. A creation with the same key gets this sandbox again.
  std::string dedup_key{};
  /// `token` gives access to commands and files, and `traffic_token` to ports.
  std::string token{};
  std::string traffic_token{};
  SandboxSettings settings{};
  Time started{};
  /// The sandbox's keeper enforces the deadline, which has no effect while the sandbox is paused.
  Time deadline{};
  /// Clients see both `paused` and `stopped` as paused. The status can still be `running` after the
  /// deadline, because the keeper does not report to the server.
  SandboxStatus status = SandboxStatus::running;
  std::shared_ptr<TransientState> transient = std::make_shared<TransientState>();

  bool is_session() const { return sandbox != id; }
  bool is_before_deadline() const;
  /// Also consults `info`, because the command line or a reboot may have stopped the sandbox. A
  /// stopped session counts as running, because it starts again when it is used.
  bool is_running(const SandboxInfo& info) const;
};

/// An immutable copy of a sandbox's entry. A change replaces the entry in the registry.
using ServedPtr = std::shared_ptr<const ServedSandbox>;

/// Any thread may use the registry. A call with an unknown id is rejected with 404.
class Registry {
 public:
  Registry(Provider provider, int state, std::size_t max_live, NetworkBound project_network,
           const Log& log);

  /// Returns null for an unknown id.
  ServedPtr find(const std::string& id) const;
  ServedPtr get(const std::string& id) const;
  std::vector<ServedPtr> all() const;
  /// Returns the next sandbox by start time, or null at the end.
  ServedPtr next(PageCursor& cursor) const;
  Sandbox sandbox_of(const ServedSandbox& served) const;
  /// Returns the widest network policy that a sandbox with these settings may have.
  NetworkBound bound_for(const SandboxSettings& settings) const;

  /// `create` and `open_session` restrict the policy in `options` to `bound_for` the settings.
  ServedPtr create(ServedSandbox served, CreateOptions options, std::chrono::seconds timeout);
  ServedPtr open_session(ServedSandbox served, const Environment& environment,
                         const std::string& session, OpenOptions options,
                         std::chrono::seconds timeout);
  /// Resumes a sandbox, and never moves its deadline closer. Returns whether it was paused.
  bool resume(const std::string& id, std::chrono::seconds timeout, bool keeps_processes = true);
  /// Returns false if it was paused already.
  bool pause(const std::string& id, bool keeps_processes);
  void kill(const std::string& id);
  /// Returns false, and changes nothing, if it is paused.
  bool move_deadline(const std::string& id, Time deadline, bool may_shorten);
  /// Finds out what has become of the sandboxes whose deadlines have passed.
  void refresh_expired();
  /// Calls `edit` while holding the sandbox's lock, and saves the entry unless `edit` throws.
  void change(const std::string& id,
              const std::function<void(ServedSandbox&, const Sandbox&)>& edit);

 private:
  class NameLock;

  void take_over(const Json& record, const SandboxInfo& info);
  void keep_within_bound(const ServedSandbox& served, const Sandbox& sandbox) const;
  void wake(ServedSandbox& served, const Sandbox& sandbox, std::chrono::seconds timeout) const;
  Sandbox open_old_session(const ServedSandbox& old, const Environment& environment,
                           const std::string& session, OpenOptions options) const;
  std::vector<ServedPtr> matching(const std::function<bool(const ServedSandbox&)>& test) const;
  std::vector<ServedPtr> with_dedup_key(const std::string& dedup_key);
  void refresh(const ServedPtr& seen);
  void admit(const ServedSandbox& served);
  ServedPtr save(ServedSandbox served);
  /// `remember` and `erase` need the mutex.
  ServedPtr remember(ServedSandbox served);
  void erase(const std::string& id);
  void forget(const std::string& id);

  Provider provider_;
  RecordFolder records_;
  std::size_t max_live_;
  NetworkBound project_network_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::string, ServedPtr> by_id_;
  /// The same entries, by their `PageCursor` token.
  std::map<std::string, ServedPtr> by_start_;
  /// The ids and dedup keys on which a `NameLock` is held.
  std::set<std::string> locked_;
  /// The ids of sandboxes that are about to run, and already count towards the limit.
  std::set<std::string> admitted_;
};

}  // namespace sandfork::e2b_server
