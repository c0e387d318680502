#include "apps/e2b_server/leases.hpp"

#include <algorithm>
#include <iterator>

#include "apps/e2b_server/fields.hpp"
#include "apps/e2b_server/keys.hpp"
#include "apps/e2b_server/rejection.hpp"
#include "apps/e2b_server/times.hpp"
#include "base/errors.hpp"
#include "base/text/strings.hpp"
#include "base/wait.hpp"

namespace sandfork::e2b_server {
namespace {

using namespace std::chrono_literals;
using enum SandboxStatus;

/// It is absent from the records of a server that enforced deadlines itself.
constexpr const char* kKeeperHasDeadline = "keeper_has_deadline";

Json to_json(const Lease& lease) {
  const Terms& terms = lease.terms;
  return Json::object(
      {{"id", lease.id},
       {"sandbox", lease.sandbox},
       {"claim", lease.claim},
       {"token", lease.token},
       {"traffic_token", lease.traffic_token},
       {"started_ms", to_unix_ms(lease.started)},
       {"deadline_ms", to_unix_ms(lease.deadline)},
       {"status", to_string(lease.status)},
       {"template", terms.template_id},
       {"alias", terms.alias},
       {"metadata", terms.metadata},
       {"network", terms.network},
       {"has_internet", terms.has_internet},
       {"at_deadline", Expiry::kActionNames.at(static_cast<std::size_t>(terms.at_deadline))},
       {"resumes_on_use", terms.resumes_on_use},
       {"startup", terms.startup.to_json()},
       {"project_network", bound_to_json(terms.project_network)},
       {kKeeperHasDeadline, true}});
}

Lease from_json(const Json& json) {
  const Fields fields(json);
  Lease lease{.id = fields.text("id"),
              .sandbox = fields.text("sandbox"),
              .claim = fields.text("claim"),
              .token = fields.text("token"),
              .traffic_token = fields.text("traffic_token"),
              .terms = {.template_id = fields.text("template"),
                        .alias = fields.text("alias"),
                        .metadata = fields.pairs("metadata"),
                        .network = json["network"],
                        .has_internet = fields.flag("has_internet"),
                        .resumes_on_use = json["resumes_on_use"].is_true(),
                        .startup = Startup::from_json(json["startup"]),
                        .project_network = bound_from_json(json["project_network"])},
              .started = from_unix_ms(json["started_ms"].count()),
              .deadline = from_unix_ms(json["deadline_ms"].count())};
  for (const SandboxStatus status : {paused, stopped}) {
    if (fields.text("status") == to_string(status)) lease.status = status;
  }
  for (std::size_t index = 0; index < Expiry::kActionNames.size(); ++index) {
    if (fields.text("at_deadline") == Expiry::kActionNames.at(index))
      lease.terms.at_deadline = static_cast<Expiry::Action>(index);
  }
  return lease;
}

void issue(Lease& lease) {
  lease.id = "i" + random_hex(24);  // A part of a host name, and all that guards a public port.
  lease.sandbox = lease.id;
  lease.token = random_hex(48);
  lease.traffic_token = random_hex(48);
  lease.started = now();
}

[[noreturn]] void reject_unknown(const std::string& id) {
  reject(404, "the sandbox " + quote(id) + " was not found");
}

/// A keeper from before expiries existed cannot take one. It is replaced by a new keeper, which
/// ends the sandbox's processes and keeps its files.
void hand_to_keeper(const Sandbox& sandbox, const Expiry& expiry) {
  constexpr int kAttempts = 20;
  const auto is_accepted = [&](bool may_fail) {
    try {
      set_expiry(sandbox, expiry);
      return true;
    } catch (const Error& error) {
      if (!may_fail || error.code() != ErrorCode::unsupported) throw;
      return false;
    }
  };
  if (is_accepted(true)) return;
  const bool was_running = sandbox.info().status == running;
  sandbox.stop();
  // The old keeper takes a moment to leave.
  for (int attempt = 1; !is_accepted(attempt < kAttempts); ++attempt) sleep_for(50ms);
  if (was_running && now() < expiry.time) sandbox.start();
}

bool is_old_session_with_rules(const LeaseView& lease) {
  const Terms& terms = lease->terms;
  return !terms.metadata.contains(kSessionKey) &&
         (terms.has_internet == false || !terms.network["denyOut"].items().empty());
}

void enforce_deadline(const Lease& lease, const Sandbox& sandbox) {
  hand_to_keeper(sandbox, {lease.deadline, lease.terms.at_deadline});
}

}  // namespace

void Terms::set_egress(const Json& rules, std::optional<bool> internet) {
  network =
      network.with({{"allowOut", rules["allowOut"]}, {"denyOut", rules["denyOut"]}}).compact();
  has_internet = internet;
}

void Terms::reopen(const Terms& asked, bool changes_egress) {
  if (!asked.has_public_ports()) network = network.with({{"allowPublicTraffic", false}});
  if (changes_egress) set_egress(asked.network, asked.has_internet);
  metadata[kSessionKey] = asked.metadata.at(kSessionKey);
  project_network = asked.project_network;
}

bool Lease::is_before_deadline() const { return status == running && now() < deadline; }

bool Lease::is_running(const SandboxInfo& info) const {
  return is_before_deadline() &&
         (info.status == running || (is_session() && info.status == stopped));
}

class Leases::Turn {
 public:
  /// An empty name needs none.
  Turn(Leases& leases, std::string name) : leases_(&leases), name_(std::move(name)) {
    std::unique_lock lock(leases.mutex_);
    leases.changed_.wait(lock, [&] { return name_.empty() || leases.taken_.insert(name_).second; });
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() {
    const std::scoped_lock lock(leases_->mutex_);
    leases_->taken_.erase(name_);
    leases_->admitted_.erase(name_);
    leases_->changed_.notify_all();
  }

 private:
  Leases* leases_;
  std::string name_;
};

Leases::Leases(Provider provider, int state, std::size_t most, NetworkBound project_network,
               const Log& log)
    : provider_(std::move(provider)),
      records_(state, "sandboxes"),
      most_(most),
      project_network_(std::move(project_network)) {
  const std::vector<Json> records = records_.load(log);
  std::map<std::string, SandboxInfo> present;
  for (const SandboxInfo& info : provider_.list()) present[info.id] = present[info.name] = info;
  for (const Json& record : records) {
    const std::string id = record["id"].text();
    const auto found = present.find(record["sandbox"].text());
    if (found == present.end()) {
      records_.remove(id);
      continue;
    }
    try {
      take_over(record, found->second);
    } catch (const std::exception& error) {
      log("cannot apply the deadline and the network policy of " + id + ": " + error.what());
    }
  }
}

/// For a lease that an earlier server recorded.
void Leases::take_over(const Json& record, const SandboxInfo& info) {
  const LeaseView lease = remember(from_json(record));
  const bool lacks_deadline = lease->status == running && !record[kKeeperHasDeadline].is_true();
  // One that is at rest is narrowed when it is woken.
  if (info.status != stopped || lease->is_before_deadline())
    keep_within_bound(*lease, sandbox_of(*lease));
  if (lacks_deadline) {
    enforce_deadline(*lease, sandbox_of(*lease));
    keep(*lease);
  }
}

LeaseView Leases::find(const std::string& id) const {
  const std::scoped_lock lock(mutex_);
  return leases_.contains(id) ? leases_.at(id) : nullptr;
}

LeaseView Leases::get(const std::string& id) const {
  LeaseView lease = find(id);
  if (!lease) reject_unknown(id);
  return lease;
}

std::vector<LeaseView> Leases::matching(const std::function<bool(const Lease&)>& test) const {
  const std::scoped_lock lock(mutex_);
  std::vector<LeaseView> views;
  for (const auto& each : leases_) {
    if (test(*each.second)) views.push_back(each.second);
  }
  return views;
}

std::vector<LeaseView> Leases::all() const {
  return matching([](const Lease&) { return true; });
}

LeaseView Leases::next(Place& place) const {
  const std::scoped_lock lock(mutex_);
  const LeaseView* lease = place.advance(by_start_);
  return lease == nullptr ? nullptr : *lease;
}

NetworkBound Leases::bound_for(const Terms& terms) const {
  return combined(terms.project_network, project_network_);
}

Sandbox Leases::sandbox_of(const Lease& lease) const {
  try {
    return provider_.connect(lease.sandbox);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::not_found) reject_unknown(lease.id);
    throw;
  }
}

/// Updates the lease with what its keeper, the command line or a reboot has done to its sandbox.
void Leases::catch_up(const LeaseView& seen) {
  std::optional<SandboxStatus> status;
  try {
    status = provider_.connect(seen->sandbox).info().status;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::not_found) return;
  }
  const std::scoped_lock lock(mutex_);
  const auto current = leases_.find(seen->id);
  if (taken_.contains(seen->id) || current == leases_.end() || current->second != seen) return;
  if (!status) {
    erase(seen->id);
  } else if (*status != running && *status != seen->status && !seen->is_before_deadline()) {
    Lease at_rest = *seen;
    at_rest.status = *status;
    remember(std::move(at_rest));  // The next server finds it out in the same way.
  }
}

void Leases::catch_up_with_deadlines() {
  const auto is_overdue = [time = now()](const Lease& lease) {
    return lease.status == running && lease.deadline <= time;
  };
  for (const LeaseView& lease : matching(is_overdue)) catch_up(lease);
}

/// Needs the lease's turn.
void Leases::admit(const Lease& lease) {
  const auto is_live = [](const Lease& each) { return each.status != stopped; };
  const auto has_room = [&] {
    const std::scoped_lock lock(mutex_);
    std::set<std::string> live = admitted_;
    live.insert(lease.id);
    for (const auto& [id, each] : leases_) {
      if (is_live(*each)) live.insert(id);
    }
    if (live.size() <= most_) admitted_.insert(lease.id);
    return live.size() <= most_;
  };
  catch_up_with_deadlines();
  if (has_room()) return;
  for (const LeaseView& each : matching(is_live)) catch_up(each);
  if (has_room()) return;
  reject(429, "this server runs at most " + std::to_string(most_) +
                  " sandboxes at once; kill one, or raise its --max-sandboxes");
}

LeaseView Leases::remember(Lease lease) {
  auto view = std::make_shared<const Lease>(std::move(lease));
  by_start_[Place::token_of(view->started, view->id)] = view;
  return leases_[view->id] = view;
}

void Leases::erase(const std::string& id) {
  records_.remove(id);
  const auto removed = leases_.extract(id);
  if (removed) by_start_.erase(Place::token_of(removed.mapped()->started, id));
}

LeaseView Leases::keep(Lease lease) {
  records_.save(to_json(lease), /*durably=*/lease.status != running);
  const std::scoped_lock lock(mutex_);
  return remember(std::move(lease));
}

void Leases::forget(const std::string& id) {
  const std::scoped_lock lock(mutex_);
  erase(id);
}

/// The leases with that claim whose sandboxes still exist.
std::vector<LeaseView> Leases::claimed(const std::string& claim) {
  if (claim.empty()) return {};
  const auto has_claim = [&](const Lease& lease) { return lease.claim == claim; };
  for (const LeaseView& lease : matching(has_claim)) catch_up(lease);
  return matching(has_claim);
}

void Leases::keep_within_bound(const Lease& lease, const Sandbox& sandbox) const {
  const NetworkBound bound = bound_for(lease.terms);
  if (!bound) return;
  const NetworkPolicy current = sandbox.info().network;
  const NetworkPolicy policy = narrowed(current, bound);
  if (policy != current) sandbox.network().set_policy(policy);
}

/// Makes it run for at least that long.
void Leases::wake(Lease& lease, const Sandbox& sandbox, std::chrono::seconds timeout) const {
  keep_within_bound(lease, sandbox);
  lease.deadline = std::max(lease.status == running ? lease.deadline : Time(), now() + timeout);
  lease.status = running;
  // First, so that it never runs without a deadline, and the old one cannot undo the next step.
  enforce_deadline(lease, sandbox);
  if (!lease.is_before_deadline()) return;
  const SandboxStatus status = sandbox.info().status;
  if (status == paused) sandbox.resume();
  if (status == stopped) sandbox.start();
}

LeaseView Leases::create(Lease lease, CreateOptions options, std::chrono::seconds timeout) {
  const Turn claim(*this, lease.claim);
  if (const auto earlier = claimed(lease.claim); !earlier.empty()) return earlier.front();
  issue(lease);
  const Turn turn(*this, lease.id);
  admit(lease);
  options.provider = provider_;
  options.name = lease.id;
  options.network = narrowed(options.network.value_or(NetworkPolicy{NetworkMode::deny_all}),
                             bound_for(lease.terms));
  // It is scoped, and so ends with this process, until it has its deadline.
  const Sandbox sandbox = create_sandbox(options);
  lease.terms.startup.run(sandbox, options.stop);
  lease.deadline = now() + timeout;
  ScopeGuard undo([&] { forget(lease.id); });
  LeaseView view = keep(lease);
  enforce_deadline(lease, sandbox);
  undo.dismiss();
  return view;
}

/// The first release recorded no session's project, so `open` adopts such a session only if it is
/// asked for the policy that the session has. For one whose client chose rules, that is not the
/// project's.
Sandbox Leases::open_old_session(const Lease& old, const Environment& environment,
                                 const std::string& session, OpenOptions options) const {
  const Sandbox before = sandbox_of(old);
  keep_within_bound(old, before);
  const auto asked = std::exchange(options.network, before.info().network);
  Sandbox sandbox = environment.open(session, options);
  if (asked || sandbox.id() != before.id())
    sandbox.network().set_policy(
        asked.value_or(narrowed({NetworkMode::allow_all}, project_network_)));
  return sandbox;
}

LeaseView Leases::open_session(Lease lease, const Environment& environment,
                               const std::string& session, OpenOptions options,
                               std::chrono::seconds timeout) {
  lease.claim = "session " + session;
  const Turn claim(*this, lease.claim);
  issue(lease);
  const Turn turn_of_new(*this, lease.id);
  // Another project's session can have the same claim, so only `open` can tell which one is meant.
  const std::vector<LeaseView> namesakes = claimed(lease.claim);
  const bool may_be_live =
      std::ranges::any_of(namesakes, [](const LeaseView& each) { return each->status != stopped; });
  if (!may_be_live) admit(lease);
  if (options.network) options.network = narrowed(*options.network, bound_for(lease.terms));
  const auto old = std::ranges::find_if(namesakes, is_old_session_with_rules);
  const Sandbox sandbox = old == namesakes.end() || environment.find(session)
                              ? environment.open(session, options)
                              : open_old_session(**old, environment, session, options);

  const auto earlier = matching([&](const Lease& each) { return each.sandbox == sandbox.id(); });
  const Turn turn(*this, earlier.empty() ? "" : earlier.front()->id);
  if (!earlier.empty()) {
    const LeaseView current = find(earlier.front()->id);
    if (!current)
      reject(503, "the session " + quote(session) + " was killed just now; open it again");
    const Terms asked = std::exchange(lease, *current).terms;
    lease.terms.reopen(asked, options.network.has_value());
  }
  if (may_be_live) admit(lease);
  lease.sandbox = sandbox.id();
  lease.terms.startup = {.workdir = sandbox.cwd()};
  wake(lease, sandbox, timeout);
  return keep(std::move(lease));
}

void Leases::change(const std::string& id,
                    const std::function<void(Lease&, const Sandbox&)>& edit) {
  const Turn turn(*this, id);
  Lease lease = *get(id);
  edit(lease, sandbox_of(lease));
  keep(std::move(lease));
}

bool Leases::resume(const std::string& id, std::chrono::seconds timeout, bool keeps_processes) {
  bool was_paused = false;
  change(id, [&](Lease& lease, const Sandbox& sandbox) {
    const SandboxInfo info = sandbox.info();
    was_paused = !lease.is_running(info);
    if (was_paused) {
      if (lease.status == stopped || info.status == stopped) admit(lease);
      if (!keeps_processes) sandbox.stop();
      lease.deadline = {};
    }
    wake(lease, sandbox, timeout);
  });
  return was_paused;
}

bool Leases::pause(const std::string& id, bool keeps_processes) {
  bool was_running = false;
  change(id, [&](Lease& lease, const Sandbox& sandbox) {
    const SandboxInfo info = sandbox.info();
    was_running = lease.is_running(info);
    if (!lease.is_before_deadline() && info.status != running) return;
    // As an expiry, the pause replaces the deadline in one step.
    hand_to_keeper(sandbox,
                   {now(), keeps_processes ? Expiry::Action::pause : Expiry::Action::stop});
    lease.status = sandbox.info().status == paused ? paused : stopped;
  });
  return was_running;
}

bool Leases::move_deadline(const std::string& id, Time deadline, bool may_shorten) {
  bool is_moved = false;
  change(id, [&](Lease& lease, const Sandbox& sandbox) {
    is_moved = lease.is_before_deadline();
    if (!is_moved) return;
    lease.deadline = may_shorten ? deadline : std::max(lease.deadline, deadline);
    enforce_deadline(lease, sandbox);
  });
  return is_moved;
}

void Leases::kill(const std::string& id) {
  const Turn turn(*this, id);
  const bool existed = provider_.destroy(get(id)->sandbox);
  forget(id);
  if (!existed) reject_unknown(id);
}

}  // namespace sandfork::e2b_server
