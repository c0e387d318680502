#include "apps/e2b_server/served_sandboxes.hpp"

#include <algorithm>

#include "apps/e2b_server/credentials.hpp"
#include "apps/e2b_server/fields.hpp"
#include "apps/e2b_server/http_error.hpp"
#include "apps/e2b_server/times.hpp"
#include "base/errors.hpp"
#include "base/text/strings.hpp"
#include "base/wait.hpp"

namespace sandfork::e2b_server {
namespace {

using enum SandboxStatus;

/// This key is absent from the records of older servers, which enforced deadlines themselves.
constexpr const char* kKeeperHasDeadline = "keeper_has_deadline";

Json to_record(const ServedSandbox& served) {
  const SandboxSettings& settings = served.settings;
  return Json::object(
      {{"id", served.id},
       {"sandbox", served.sandbox},
       {"claim", served.dedup_key},
       {"token", served.token},
       {"traffic_token", served.traffic_token},
       {"started_ms", to_unix_ms(served.started)},
       {"deadline_ms", to_unix_ms(served.deadline)},
       {"status", to_string(served.status)},
       {"template", settings.template_id},
       {"alias", settings.alias},
       {"metadata", settings.metadata},
       {"network", settings.network},
       {"has_internet", settings.has_internet},
       {"at_deadline", Expiry::kActionNames.at(static_cast<std::size_t>(settings.at_deadline))},
       {"resumes_on_use", settings.resumes_on_use},
       {"startup", settings.startup.to_json()},
       {"project_network", bound_to_json(settings.project_network)},
       {kKeeperHasDeadline, true}});
}

ServedSandbox from_record(const Json& json) {
  const Fields fields(json);
  ServedSandbox served{.id = fields.text("id"),
                       .sandbox = fields.text("sandbox"),
                       .dedup_key = fields.text("claim"),
                       .token = fields.text("token"),
                       .traffic_token = fields.text("traffic_token"),
                       .settings = {.template_id = fields.text("template"),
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
    if (fields.text("status") == to_string(status)) served.status = status;
  }
  for (std::size_t index = 0; index < Expiry::kActionNames.size(); ++index) {
    if (fields.text("at_deadline") == Expiry::kActionNames.at(index))
      served.settings.at_deadline = static_cast<Expiry::Action>(index);
  }
  return served;
}

void assign_id_and_tokens(ServedSandbox& served) {
  // The id becomes part of a host name, and is the only secret that guards a public port.
  served.id = "i" + random_hex(24);
  served.sandbox = served.id;
  served.token = random_hex(48);
  served.traffic_token = random_hex(48);
  served.started = now();
}

[[noreturn]] void reject_unknown(const std::string& id) {
  reject(404, "the sandbox " + quote(id) + " was not found");
}

/// Sets the keeper's expiry. A keeper that is too old to support that is replaced by a new one,
/// which ends the sandbox's processes and keeps its files.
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

bool is_old_session_with_rules(const ServedPtr& served) {
  const SandboxSettings& settings = served->settings;
  return !settings.metadata.contains(kSessionKey) &&
         (settings.has_internet == false || !settings.network["denyOut"].items().empty());
}

void enforce_deadline(const ServedSandbox& served, const Sandbox& sandbox) {
  hand_to_keeper(sandbox, {served.deadline, served.settings.at_deadline});
}

}  // namespace

void SandboxSettings::set_egress(const Json& rules, std::optional<bool> internet) {
  network =
      network.with({{"allowOut", rules["allowOut"]}, {"denyOut", rules["denyOut"]}}).compact();
  has_internet = internet;
}

void SandboxSettings::reopen(const SandboxSettings& asked, bool changes_egress) {
  if (!asked.has_public_ports()) network = network.with({{"allowPublicTraffic", false}});
  if (changes_egress) set_egress(asked.network, asked.has_internet);
  metadata[kSessionKey] = asked.metadata.at(kSessionKey);
  project_network = asked.project_network;
}

bool ServedSandbox::is_before_deadline() const { return status == running && now() < deadline; }

bool ServedSandbox::is_running(const SandboxInfo& info) const {
  return is_before_deadline() &&
         (info.status == running || (is_session() && info.status == stopped));
}

class Registry::NameLock {
 public:
  /// Waits until no other thread has locked this id or dedup key. An empty name locks nothing.
  NameLock(Registry& registry, std::string name) : registry_(&registry), name_(std::move(name)) {
    std::unique_lock lock(registry.mutex_);
    registry.changed_.wait(lock,
                           [&] { return name_.empty() || registry.locked_.insert(name_).second; });
  }
  NameLock(const NameLock&) = delete;
  NameLock& operator=(const NameLock&) = delete;
  ~NameLock() {
    const std::scoped_lock lock(registry_->mutex_);
    registry_->locked_.erase(name_);
    registry_->admitted_.erase(name_);
    registry_->changed_.notify_all();
  }

 private:
  Registry* registry_;
  std::string name_;
};

Registry::Registry(Provider provider, int state, std::size_t max_live, NetworkBound project_network,
                   const Log& log)
    : provider_(std::move(provider)),
      records_(state, "sandboxes"),
      max_live_(max_live),
      project_network_(std::move(project_network)) {
  provider_.start_ahead(2);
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

/// Loads an entry that an earlier server recorded.
void Registry::take_over(const Json& record, const SandboxInfo& info) {
  const ServedPtr served = remember(from_record(record));
  const bool lacks_deadline = served->status == running && !record[kKeeperHasDeadline].is_true();
  // A stopped sandbox's policy is restricted when it next starts.
  if (info.status != stopped || served->is_before_deadline())
    keep_within_bound(*served, sandbox_of(*served));
  if (lacks_deadline) {
    enforce_deadline(*served, sandbox_of(*served));
    save(*served);
  }
}

ServedPtr Registry::find(const std::string& id) const {
  const std::scoped_lock lock(mutex_);
  return by_id_.contains(id) ? by_id_.at(id) : nullptr;
}

ServedPtr Registry::get(const std::string& id) const {
  ServedPtr served = find(id);
  if (!served) reject_unknown(id);
  return served;
}

std::vector<ServedPtr> Registry::matching(
    const std::function<bool(const ServedSandbox&)>& test) const {
  const std::scoped_lock lock(mutex_);
  std::vector<ServedPtr> views;
  for (const auto& each : by_id_) {
    if (test(*each.second)) views.push_back(each.second);
  }
  return views;
}

std::vector<ServedPtr> Registry::all() const {
  return matching([](const ServedSandbox&) { return true; });
}

ServedPtr Registry::next(PageCursor& cursor) const {
  const std::scoped_lock lock(mutex_);
  const ServedPtr* served = cursor.advance(by_start_);
  return served == nullptr ? nullptr : *served;
}

NetworkBound Registry::bound_for(const SandboxSettings& settings) const {
  return combined(settings.project_network, project_network_);
}

Sandbox Registry::sandbox_of(const ServedSandbox& served) const {
  try {
    return provider_.connect(served.sandbox);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::not_found) reject_unknown(served.id);
    throw;
  }
}

/// Updates an entry with what the keeper, the command line or a reboot has done to its sandbox.
void Registry::refresh(const ServedPtr& seen) {
  std::optional<SandboxStatus> status;
  try {
    status = provider_.connect(seen->sandbox).info().status;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::not_found) return;
  }
  const std::scoped_lock lock(mutex_);
  const auto current = by_id_.find(seen->id);
  if (locked_.contains(seen->id) || current == by_id_.end() || current->second != seen) return;
  if (!status) {
    erase(seen->id);
  } else if (*status != running && *status != seen->status && !seen->is_before_deadline()) {
    ServedSandbox not_running = *seen;
    not_running.status = *status;
    remember(std::move(not_running));  // Unsaved: the next server can find this out too.
  }
}

void Registry::refresh_expired() {
  const auto is_overdue = [time = now()](const ServedSandbox& served) {
    return served.status == running && served.deadline <= time;
  };
  for (const ServedPtr& served : matching(is_overdue)) refresh(served);
}

/// Counts a sandbox towards `--max-sandboxes`, or rejects it. The caller holds its `NameLock`.
void Registry::admit(const ServedSandbox& served) {
  const auto is_live = [](const ServedSandbox& each) { return each.status != stopped; };
  const auto has_room = [&] {
    const std::scoped_lock lock(mutex_);
    std::set<std::string> live = admitted_;
    live.insert(served.id);
    for (const auto& [id, each] : by_id_) {
      if (is_live(*each)) live.insert(id);
    }
    if (live.size() <= max_live_) admitted_.insert(served.id);
    return live.size() <= max_live_;
  };
  refresh_expired();
  if (has_room()) return;
  for (const ServedPtr& each : matching(is_live)) refresh(each);
  if (has_room()) return;
  reject(429, "this server runs at most " + std::to_string(max_live_) +
                  " sandboxes at once; kill one, or raise its --max-sandboxes");
}

ServedPtr Registry::remember(ServedSandbox served) {
  auto view = std::make_shared<const ServedSandbox>(std::move(served));
  by_start_[PageCursor::token_of(view->started, view->id)] = view;
  return by_id_[view->id] = view;
}

void Registry::erase(const std::string& id) {
  records_.remove(id);
  const auto removed = by_id_.extract(id);
  if (removed) by_start_.erase(PageCursor::token_of(removed.mapped()->started, id));
}

ServedPtr Registry::save(ServedSandbox served) {
  records_.save(to_record(served), /*durably=*/served.status != running);
  const std::scoped_lock lock(mutex_);
  return remember(std::move(served));
}

void Registry::forget(const std::string& id) {
  const std::scoped_lock lock(mutex_);
  erase(id);
}

/// Returns the entries that have this key, and whose sandboxes still exist.
std::vector<ServedPtr> Registry::with_dedup_key(const std::string& dedup_key) {
  if (dedup_key.empty()) return {};
  const auto has_key = [&](const ServedSandbox& served) { return served.dedup_key == dedup_key; };
  for (const ServedPtr& served : matching(has_key)) refresh(served);
  return matching(has_key);
}

void Registry::keep_within_bound(const ServedSandbox& served, const Sandbox& sandbox) const {
  const NetworkBound bound = bound_for(served.settings);
  if (!bound) return;
  const NetworkPolicy current = sandbox.info().network;
  const NetworkPolicy policy = restricted(current, bound);
  if (policy != current) sandbox.network().set_policy(policy);
}

/// Makes the sandbox run for at least `timeout`.
void Registry::wake(ServedSandbox& served, const Sandbox& sandbox,
                    std::chrono::seconds timeout) const {
  keep_within_bound(served, sandbox);
  served.deadline = std::max(served.status == running ? served.deadline : Time(), now() + timeout);
  served.status = running;
  // Set the deadline first, so that the sandbox never runs without one, and the old one cannot undo
  // the start.
  enforce_deadline(served, sandbox);
  if (!served.is_before_deadline()) return;
  const SandboxStatus status = sandbox.info().status;
  if (status == paused) sandbox.resume();
  if (status == stopped) sandbox.start();
}

ServedPtr Registry::create(ServedSandbox served, CreateOptions options,
                           std::chrono::seconds timeout) {
  const NameLock key_lock(*this, served.dedup_key);
  if (const auto earlier = with_dedup_key(served.dedup_key); !earlier.empty())
    return earlier.front();
  assign_id_and_tokens(served);
  const NameLock id_lock(*this, served.id);
  admit(served);
  options.provider = provider_;
  options.name = served.id;
  options.network = restricted(options.network.value_or(NetworkPolicy{NetworkMode::deny_all}),
                               bound_for(served.settings));
  // Until it has its deadline, the sandbox is scoped, so it ends if this process dies.
  const Sandbox sandbox = create_sandbox(options);
  served.settings.startup.run(sandbox, options.stop);
  served.deadline = now() + timeout;
  ScopeGuard undo([&] { forget(served.id); });
  ServedPtr view = save(served);
  enforce_deadline(served, sandbox);
  undo.dismiss();
  return view;
}

/// Opens a session of the first release, which recorded no project. `open` adopts such a session
/// only if it is asked for the policy that the session has, which here is the client's.
Sandbox Registry::open_old_session(const ServedSandbox& old, const Environment& environment,
                                   const std::string& session, OpenOptions options) const {
  const Sandbox before = sandbox_of(old);
  keep_within_bound(old, before);
  const auto asked = std::exchange(options.network, before.info().network);
  Sandbox sandbox = environment.open(session, options);
  if (asked || sandbox.id() != before.id())
    sandbox.network().set_policy(
        asked.value_or(restricted({NetworkMode::allow_all}, project_network_)));
  return sandbox;
}

ServedPtr Registry::open_session(ServedSandbox served, const Environment& environment,
                                 const std::string& session, OpenOptions options,
                                 std::chrono::seconds timeout) {
  served.dedup_key = "session " + session;
  const NameLock key_lock(*this, served.dedup_key);
  assign_id_and_tokens(served);
  const NameLock new_id_lock(*this, served.id);
  // Another project's session can have the same name, so only `open` can tell which one is meant.
  const std::vector<ServedPtr> same_name = with_dedup_key(served.dedup_key);
  const bool may_be_live =
      std::ranges::any_of(same_name, [](const ServedPtr& each) { return each->status != stopped; });
  if (!may_be_live) admit(served);
  if (options.network) options.network = restricted(*options.network, bound_for(served.settings));
  const auto old = std::ranges::find_if(same_name, is_old_session_with_rules);
  const Sandbox sandbox = old == same_name.end() || environment.find(session)
                              ? environment.open(session, options)
                              : open_old_session(**old, environment, session, options);

  const auto earlier =
      matching([&](const ServedSandbox& each) { return each.sandbox == sandbox.id(); });
  const NameLock id_lock(*this, earlier.empty() ? "" : earlier.front()->id);
  if (!earlier.empty()) {
    const ServedPtr current = find(earlier.front()->id);
    if (!current)
      reject(503, "the session " + quote(session) + " was killed just now; open it again");
    const SandboxSettings asked = std::exchange(served, *current).settings;
    served.settings.reopen(asked, options.network.has_value());
  }
  if (may_be_live) admit(served);
  served.sandbox = sandbox.id();
  served.settings.startup = {.workdir = sandbox.cwd()};
  wake(served, sandbox, timeout);
  return save(std::move(served));
}

void Registry::change(const std::string& id,
                      const std::function<void(ServedSandbox&, const Sandbox&)>& edit) {
  const NameLock id_lock(*this, id);
  ServedSandbox served = *get(id);
  edit(served, sandbox_of(served));
  save(std::move(served));
}

bool Registry::resume(const std::string& id, std::chrono::seconds timeout, bool keeps_processes) {
  bool was_paused = false;
  change(id, [&](ServedSandbox& served, const Sandbox& sandbox) {
    const SandboxInfo info = sandbox.info();
    was_paused = !served.is_running(info);
    if (was_paused) {
      if (served.status == stopped || info.status == stopped) admit(served);
      if (!keeps_processes) sandbox.stop();
      served.deadline = {};
    }
    wake(served, sandbox, timeout);
  });
  return was_paused;
}

bool Registry::pause(const std::string& id, bool keeps_processes) {
  bool was_running = false;
  change(id, [&](ServedSandbox& served, const Sandbox& sandbox) {
    const SandboxInfo info = sandbox.info();
    was_running = served.is_running(info);
    if (!served.is_before_deadline() && info.status != running) return;
    // The pause is sent as an expiry, so that it replaces the deadline atomically.
    hand_to_keeper(sandbox,
                   {now(), keeps_processes ? Expiry::Action::pause : Expiry::Action::stop});
    served.status = sandbox.info().status == paused ? paused : stopped;
  });
  return was_running;
}

bool Registry::move_deadline(const std::string& id, Time deadline, bool may_shorten) {
  bool is_moved = false;
  change(id, [&](ServedSandbox& served, const Sandbox& sandbox) {
    is_moved = served.is_before_deadline();
    if (!is_moved) return;
    served.deadline = may_shorten ? deadline : std::max(served.deadline, deadline);
    enforce_deadline(served, sandbox);
  });
  return is_moved;
}

void Registry::kill(const std::string& id) {
  const NameLock id_lock(*this, id);
  const bool existed = provider_.destroy(get(id)->sandbox);
  forget(id);
  if (!existed) reject_unknown(id);
}

}  // namespace sandfork::e2b_server
