// The sandboxes that the server answers for.
#pragma once

#include <chrono>
#include <condition_variable>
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
#include "apps/e2b_server/narrowing.hpp"
#include "apps/e2b_server/place.hpp"
#include "apps/e2b_server/records.hpp"
#include "apps/e2b_server/scratch.hpp"
#include "apps/e2b_server/startup.hpp"

namespace sandfork::e2b_server {

inline constexpr std::chrono::seconds kDefaultTimeout{300};
/// The key of the metadata that asks for a session, and holds its name.
inline constexpr const char* kSessionKey = "sandfork.session";

/// What a client chose for a sandbox, and its forks inherit.
struct Terms {
  std::string template_id{};
  std::string alias{};
  Labels metadata{};
  /// These two are as the client gave them.
  Json network{};
  std::optional<bool> has_internet{};
  Expiry::Action at_deadline = Expiry::Action::destroy;
  bool resumes_on_use = false;
  Startup startup{};
  /// For a session and what is made from it: the policy of the session's project, which still
  /// applies if the server is later started in another.
  NetworkBound project_network{};

  bool has_public_ports() const { return network["allowPublicTraffic"] != Json(false); }
  /// Leaves the terms of its ports as they are.
  void set_egress(const Json& rules, std::optional<bool> internet);
  /// Takes what a later call may change in a session's terms.
  void reopen(const Terms& asked, bool changes_egress);
};

struct Lease {
  /// What clients call the sandbox.
  std::string id{};
  /// What the provider calls it: the same, as a name, unless it is a session's.
  std::string sandbox{};
  /// A creation that makes the same claim gets this sandbox again.
  std::string claim{};
  /// For its commands and files, and for its ports.
  std::string token{};
  std::string traffic_token{};
  Terms terms{};
  Time started{};
  /// The sandbox's keeper enforces it. It has no effect while the sandbox is paused.
  Time deadline{};
  /// To a client, both `paused` and `stopped` are paused. It can still be `running` after the
  /// deadline, since the keeper does not report to the server.
  SandboxStatus status = SandboxStatus::running;
  std::shared_ptr<Scratch> scratch = std::make_shared<Scratch>();

  bool is_session() const { return sandbox != id; }
  bool is_before_deadline() const;
  /// The command line or a reboot may have stopped it. A session starts again by itself.
  bool is_running(const SandboxInfo& info) const;
};

/// A lease at one moment.
using LeaseView = std::shared_ptr<const Lease>;

/// Safe to use from any thread. A call for an id that has no sandbox is rejected with 404.
class Leases {
 public:
  Leases(Provider provider, int state, std::size_t most, NetworkBound project_network,
         const Log& log);

  /// Null if there is none.
  LeaseView find(const std::string& id) const;
  LeaseView get(const std::string& id) const;
  std::vector<LeaseView> all() const;
  /// In the order of their starts. Returns null at the end.
  LeaseView next(Place& place) const;
  Sandbox sandbox_of(const Lease& lease) const;
  /// The widest network policy that a sandbox with these terms may have.
  NetworkBound bound_for(const Terms& terms) const;

  /// These two narrow the policy of `options` to `bound_for` the lease's terms.
  LeaseView create(Lease lease, CreateOptions options, std::chrono::seconds timeout);
  LeaseView open_session(Lease lease, const Environment& environment, const std::string& session,
                         OpenOptions options, std::chrono::seconds timeout);
  /// Never shortens its time. Returns whether it was paused.
  bool resume(const std::string& id, std::chrono::seconds timeout, bool keeps_processes = true);
  /// Returns false if it was paused already.
  bool pause(const std::string& id, bool keeps_processes);
  void kill(const std::string& id);
  /// Returns false, and changes nothing, if it is paused.
  bool move_deadline(const std::string& id, Time deadline, bool may_shorten);
  /// Finds out what has become of the sandboxes whose deadlines have passed.
  void catch_up_with_deadlines();
  /// One change to a sandbox at a time. The lease is saved unless `edit` throws.
  void change(const std::string& id, const std::function<void(Lease&, const Sandbox&)>& edit);

 private:
  class Turn;

  void take_over(const Json& record, const SandboxInfo& info);
  void keep_within_bound(const Lease& lease, const Sandbox& sandbox) const;
  void wake(Lease& lease, const Sandbox& sandbox, std::chrono::seconds timeout) const;
  Sandbox open_old_session(const Lease& old, const Environment& environment,
                           const std::string& session, OpenOptions options) const;
  std::vector<LeaseView> matching(const std::function<bool(const Lease&)>& test) const;
  std::vector<LeaseView> claimed(const std::string& claim);
  void catch_up(const LeaseView& seen);
  void admit(const Lease& lease);
  LeaseView keep(Lease lease);
  /// These two need the mutex.
  LeaseView remember(Lease lease);
  void erase(const std::string& id);
  void forget(const std::string& id);

  Provider provider_;
  Records records_;
  std::size_t most_;
  NetworkBound project_network_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::string, LeaseView> leases_;
  /// The same, by the token of their `Place`.
  std::map<std::string, LeaseView> by_start_;
  /// The ids and claims whose `Turn` someone has.
  std::set<std::string> taken_;
  /// Those that are about to run, and count already.
  std::set<std::string> admitted_;
};

}  // namespace sandfork::e2b_server
