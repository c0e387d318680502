#include "local/keeper/server.hpp"

#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <utility>

#include "api/status_errors.hpp"
#include "base/errors.hpp"
#include "base/ids.hpp"
#include "local/common/store/disk_reserve.hpp"
#include "local/common/store/durability.hpp"
#include "local/common/store/expiry.hpp"
#include "local/common/store/layers.hpp"

namespace sandfork::keeper {
namespace {

using enum SandboxStatus;

/// Maintenance starts this long after a snapshot. It then does not compete with a restore that
/// follows at once, and one process serves a burst of snapshots.
constexpr std::chrono::milliseconds kMaintenanceDelay{10};

Fd catch_terminate_signal() {
  sigset_t signals;
  ::sigemptyset(&signals);
  ::sigaddset(&signals, SIGTERM);
  check(::sigprocmask(SIG_BLOCK, &signals, nullptr), "block SIGTERM");
  return own(::signalfd(-1, &signals, SFD_CLOEXEC), "catch SIGTERM");
}

TakeSecretsFd secrets_fd_from(Channel& caller, const std::optional<SecretsError>& secrets_error) {
  return [&caller, secrets_error] {
    if (secrets_error) fail(secrets_error->code, secrets_error->message);
    return caller.take_fd();
  };
}

bool copies_files(const Frame& request) {
  return request.is<TakeSnapshot>() || request.is<store::HoldFiles>();
}

}  // namespace

KeeperServer::KeeperServer(const store::Store& store, Instance& instance, Fd listener,
                           SandboxStatus status)
    : store_(&store),
      instance_(&instance),
      activity_(instance),
      lifetime_(instance.record(), store::read_expiry(store, instance.record().id)),
      listener_(std::move(listener)),
      status_(status),
      terminate_signal_(catch_terminate_signal()) {
  enforce_lifetime_or_retry();
}

bool KeeperServer::is_needed() const {
  if (!calls_.empty() || reader_) return true;
  return status_ && (status_ != stopped || (lifetime_.is_limited() && !is_leaving_));
}

std::string KeeperServer::run() {
  for (stop_if_idle(); is_needed(); stop_if_idle()) poll_once();
  if (status_) ::unlinkat(instance_->folder(), kSocketName, 0);
  return pending_maintenance_.value_or("");
}

void KeeperServer::poll_once() {
  exec::PollSet set;
  activity_.watch(set);
  set.watch(instance_->init_channel(), POLLIN, [this] { instance_->read_init_messages(); });
  set.watch(instance_->init_process(), POLLIN, [this] { instance_->on_init_died(); });
  set.watch(reader_.fd(), POLLIN, [] {});
  if (const SnapshotterClient* snapshotter = instance_->disk().snapshotter())
    set.watch(snapshotter->fd(), POLLIN, [this] {
      instance_->disk().read_snapshotter_messages();
      // A draft that was given up is in the trash.
      const SnapshotterClient* now = instance_->disk().snapshotter();
      if (now == nullptr || !now->has_draft()) request_maintenance();
    });
  if (auto& manager = instance_->network_manager()) manager->watch(set);
  watch_lifetime(set);
  set.watch(terminate_signal_.get(), POLLIN, [this] {
    // The machine is shutting down, or someone wants this process gone.
    terminate_signal_.reset();
    is_leaving_ = true;
    lifetime_.is_scoped() ? destroy() : stop();
  });
  for (ClientCall& call : calls_) {
    if (call.waiting) {
      if (copies_files(*call.waiting))
        set.watch(call.caller.fd(), POLLRDHUP, [&] { cancel(call); });
      continue;
    }
    set.watch(call.caller.fd(), call.answered ? POLLOUT : POLLIN, [&] { serve_call(call); });
  }
  set.watch(listener_.get(), POLLIN, [this] { accept_callers(); });
  if (!reader_) set.wake_at(idle_stop_);
  set.wake_at(maintenance_due_);
  set.dispatch();

  release_files_if_read();
  for (ClientCall& call : calls_) {
    if (call.waiting) serve_call(call);
  }
  // A copy for which nobody waits any more is given up.
  if (std::ranges::none_of(calls_, [](const ClientCall& call) {
        return call.waiting && copies_files(*call.waiting);
      }))
    instance_->disk().cancel_live_snapshot();
  activity_.advance();
  calls_.remove_if([](const ClientCall& call) { return !call.caller; });
  instance_->unmount_if_unused();
  start_maintenance_if_due();
}

void KeeperServer::start_maintenance_if_due() {
  if (!pending_maintenance_) return;
  if (!maintenance_due_) maintenance_due_ = deadline_after(kMaintenanceDelay);
  if (!has_passed(maintenance_due_)) return;
  fork_maintenance_process(*store_, *pending_maintenance_);
  pending_maintenance_.reset();
  maintenance_due_.reset();
}

void KeeperServer::request_maintenance() {
  if (!pending_maintenance_) pending_maintenance_.emplace();
}

// A network connection needs a process at its end, so only processes count as activity.
void KeeperServer::stop_if_idle() {
  const Timeout& idle = instance_->record().idle;
  if (!idle || status_ != running || !activity_.is_idle() || instance_->disk().is_copying()) {
    idle_stop_.reset();
  } else if (!idle_stop_) {
    idle_stop_ = deadline_after(idle);
  } else if (!reader_ && has_passed(idle_stop_)) {
    idle_stop_.reset();
    best_effort([this] { stop(); });
  }
}

void KeeperServer::watch_lifetime(exec::PollSet& set) {
  if (has_passed(lifetime_retry_)) lifetime_retry_.reset();
  set.wake_at(lifetime_retry_);
  if (!status_ || lifetime_retry_) return;
  // An action that must wait needs no timer, since the end of what it waits for wakes the loop.
  if (reader_ || instance_->rebuilding_for()) {
    if (const auto action = lifetime_.due_action(); action && must_wait(*action)) return;
  }
  lifetime_.watch(set, [this] { enforce_lifetime_or_retry(); });
}

bool KeeperServer::must_wait(Expiry::Action action) const {
  if (action == Expiry::Action::destroy) return false;
  return reader_ || (action == Expiry::Action::pause && instance_->rebuilding_for());
}

void KeeperServer::set_expiry(const Expiry& expiry) {
  store::ensure_free_space(*store_);
  store::write_expiry(*store_, instance_->record().id, expiry);
  instance_->disown();
  lifetime_ = Lifetime(instance_->record(), expiry);
  lifetime_retry_.reset();
  enforce_lifetime();
}

void KeeperServer::enforce_lifetime() {
  const auto action = lifetime_.due_action();
  if (!status_ || !action || must_wait(*action)) return;
  if (action == Expiry::Action::destroy) {
    destroy();
    return;
  }
  if (status_ != stopped) {
    const bool has_processes = std::ranges::any_of(activity_.processes(), &exec::Job::is_alive);
    const bool keeps_processes = has_processes && action == Expiry::Action::pause;
    keeps_processes ? pause() : stop();
  }
  store::remove_expiry(*store_, instance_->record().id);
  lifetime_ = Lifetime(instance_->record(), std::nullopt);
}

void KeeperServer::enforce_lifetime_or_retry() {
  try {
    enforce_lifetime();
  } catch (const std::exception&) {
    // If the keeper ends, so do the processes, and the next client removes the files.
    if (lifetime_.due_action() == Expiry::Action::destroy) throw;
    log_current_error();
    lifetime_retry_ = deadline_after(std::chrono::seconds(10));
  }
}

void KeeperServer::accept_callers() {
  while (listener_) {
    Fd socket(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!socket) return;
    add_caller(Channel(std::move(socket)));
    serve_call(calls_.back());  // The request is usually there already.
  }
}

void KeeperServer::serve_call(ClientCall& call) {
  Channel& caller = call.caller;
  if (!call.answered) {
    try {
      const bool is_open = call.waiting || caller.fill();
      const auto request = call.waiting ? std::exchange(call.waiting, {}) : caller.take();
      if (!request && is_open) return;
      if (request && (must_wait(*request) || !dispatch(*request, caller))) {
        call.waiting = request;
        return;
      }
      call.answered = true;
    } catch (const std::exception&) {
      call.answered = true;
      caller ? caller.queue(Failure::of(current_error())) : log_current_error();
    }
  }
  if (caller && (!caller.flush() || !caller.has_backlog())) caller = {};
}

void KeeperServer::cancel(ClientCall& call) {
  call.waiting.reset();
  call.answered = true;
  call.caller.queue(Failure{ErrorCode::cancelled, "cancelled"});
}

bool KeeperServer::must_wait(const Frame& request) const {
  const bool freezes = copies_files(request) || request.is<Pause>();
  const bool ends_processes =
      request.is<Stop>() || request.is<RollBack>() || request.is<RollBackToDeltas>();
  const bool may_change_files = request.is<exec::StartProcess>() || request.is<OpenFileWorker>() ||
                                request.is<Start>() || request.is<Resume>() || ends_processes;
  if (!status_) return false;
  if (request.is<SetExpiry>()) {
    const Expiry expiry = request.as<SetExpiry>().expiry();
    return expiry.time <= std::chrono::system_clock::now() && must_wait(expiry.action);
  }
  if (reader_) return freezes || may_change_files;
  // Commands and file calls go on while a snapshot is being copied, but nothing may undo it.
  if (instance_->disk().is_copying() && (freezes || ends_processes || request.is<UndoSnapshot>()))
    return true;
  // A freeze is put off during a rebuild, since blocking on init would delay timeouts and kills.
  return freezes && instance_->rebuilding_for().has_value();
}

bool KeeperServer::dispatch(const Frame& request, Channel& caller) {
  if (!status_ && !request.is<Destroy>()) throw destroyed_error(instance_->record().id);
  if (request.is<TakeSnapshot>()) return snapshot(request.as<TakeSnapshot>(), caller);
  if (request.is<store::HoldFiles>()) return hold_files(request.as<store::HoldFiles>(), caller);
  if (serve_network(request, caller)) return true;
  if (serve_action(request, caller)) {
    caller.queue(Done{});
  } else if (request.is<AskProgress>()) {
    const SnapshotterClient* snapshotter = instance_->disk().snapshotter();
    caller.queue(store::ProgressReport{snapshotter != nullptr ? snapshotter->progress() : ""});
  } else if (request.is<AskUsage>()) {
    caller.queue(Used{instance_->usage()});
  } else if (request.is<AskTimelines>()) {
    caller.queue(instance_->timelines());
  } else if (request.is<exec::StartProcess>()) {
    require_running();
    activity_.start_process(request.as<exec::StartProcess>(), caller);
  } else if (request.is<OpenFileWorker>()) {
    require_running();
    activity_.open_files(caller);
  } else if (request.is<exec::ListProcesses>()) {
    require_started();
    activity_.processes().list(caller);
  } else if (request.is<exec::ProcessRequest>()) {
    using enum exec::ProcessRequest::Operation;
    const auto about_process = request.as<exec::ProcessRequest>();
    const bool needs_it_to_act =
        about_process.operation == kill || about_process.operation == signal;
    needs_it_to_act ? require_running() : require_started();
    activity_.processes().serve(about_process, caller);
  } else {
    fail(ErrorCode::unsupported,
         "the sandbox was started by an older sandfork, which cannot do this; stop and start it");
  }
  return true;
}

bool KeeperServer::serve_network(const Frame& request, Channel& caller) {
  if (request.is<network::AskStatus>()) {
    auto& manager = instance_->network_manager();
    if (manager && manager->has_relay()) {
      manager->forward_to_relay(network::AskStatus{}, caller);
    } else {
      caller.queue(network::RelayStatus{.fault = manager ? manager->fault() : ""});
    }
  } else if (request.is<OpenPort>()) {
    const auto [port, options] = request.as<OpenPort>();
    const records::PortRecord opened = instance_->expose(port, options);
    caller.queue(PortOpened{opened.host_port, opened.any_user});
  } else if (request.is<network::Observe>()) {
    require_network_manager().forward_to_relay(network::Observe{}, caller);
  } else if (request.is<network::OpenRoutes>()) {
    require_network_manager().open_temporary_routes(
        {std::vector<Env>(request.as<network::OpenRoutes>().routes)}, caller);
  } else if (request.is<network::OpenRoutesWithHeaders>()) {
    require_network_manager().open_temporary_routes(request.as<network::OpenRoutesWithHeaders>(),
                                                    caller);
  } else {
    return false;
  }
  return true;
}

bool KeeperServer::serve_action(const Frame& request, Channel& caller) {
  if (request.is<Start>()) {
    start(secrets_fd_from(caller, request.as<Start>().secrets_error));
  } else if (request.is<SetPolicy>()) {
    const auto [secrets_error, policy] = request.as<SetPolicy>();
    instance_->set_policy(policy, secrets_fd_from(caller, secrets_error));
  } else if (request.is<AddDenies>()) {
    const auto [secrets_error, entries] = request.as<AddDenies>();
    instance_->set_policy({.deny = entries}, secrets_fd_from(caller, secrets_error));
  } else if (request.is<SetHostPort>()) {
    const auto [inside, host] = request.as<SetHostPort>();
    instance_->set_host_port(inside, host);
  } else if (request.is<ClosePort>()) {
    instance_->close_port(request.as<ClosePort>().port);
  } else if (request.is<SetExpiry>()) {
    set_expiry(request.as<SetExpiry>().expiry());
  } else if (request.is<Stop>()) {
    stop();
  } else if (request.is<Pause>()) {
    pause();
  } else if (request.is<Resume>()) {
    resume();
  } else if (request.is<RollBack>()) {
    roll_back(request.as<RollBack>().layer);
  } else if (request.is<RollBackToDeltas>()) {
    roll_back(request.as<RollBackToDeltas>().layer);
  } else if (request.is<UndoSnapshot>()) {
    instance_->disk().undo_snapshot();
  } else if (request.is<Destroy>()) {
    destroy();
  } else {
    return false;
  }
  return true;
}

void KeeperServer::require_started() const {
  if (status_ == stopped) throw stopped_error(instance_->record().id);
}

void KeeperServer::require_running() const {
  require_started();
  if (status_ == paused) throw paused_error(instance_->record().id);
}

NetworkManager& KeeperServer::require_network_manager() const {
  auto& manager = instance_->network_manager();
  if (!manager) throw stopped_error(instance_->record().id);
  return *manager;
}

void KeeperServer::set_status(SandboxStatus status) {
  if (status != running) store::ensure_free_space(*store_);
  instance_->mark_status(status);
  status_ = status;
}

void KeeperServer::start(const TakeSecretsFd& take_secrets_fd) {
  idle_stop_.reset();
  if (status_ == stopped) {
    instance_->start(take_secrets_fd());
    set_status(running);
  }
  require_running();
}

void KeeperServer::stop() {
  if (!status_) return;
  set_status(stopped);
  const ScopeGuard tell_callers([&] {
    activity_.resume();
    activity_.interrupt(stopped_error(instance_->record().id));
  });
  activity_.cancel_rename();  // Otherwise init may not pass SIGTERM on in time.
  instance_->stop();
}

void KeeperServer::pause() {
  require_started();
  if (status_ == paused) return;
  activity_.suspend();
  ScopeGuard undo([&] {
    instance_->thaw();
    activity_.resume();
  });
  instance_->freeze();
  set_status(paused);
  undo.dismiss();
}

void KeeperServer::resume() {
  require_started();
  set_status(running);
  instance_->thaw();
  activity_.resume();
}

void KeeperServer::destroy() {
  if (!status_) return;
  instance_->destroy();
  status_.reset();
  listener_.reset();
  activity_.interrupt(destroyed_error(instance_->record().id));
}

void KeeperServer::roll_back(const std::string& layer) {
  request_maintenance();
  // The sandbox's processes may be gone even if the rollback fails.
  const ScopeGuard tell_callers([&, init = instance_->init_pid()] {
    if (instance_->init_pid() == init) return;
    activity_.interrupt(
        {ErrorCode::conflict, "the sandbox was rolled back, which ended its processes"});
  });
  try {
    instance_->roll_back(layer);
  } catch (const Error& error) {
    fail(error.code(), std::string("cannot roll back: ") + error.what() +
                           "; the files are as they were, but processes may have been ended");
  }
}

bool KeeperServer::snapshot(const TakeSnapshot& request, Channel& caller) {
  const records::SandboxRecord& source = instance_->record();
  records::SnapshotRecord snapshot{
      .id = request.owner ? random_id(records::kTemporaryPrefix) : store::Snapshots::new_id(),
      .name = request.name,
      .source = source.id,
      .settings = source.settings};
  if (request.owner) snapshot.owner = identify(*request.owner);

  activity_.suspend();
  const ScopeGuard carry_on([&] { thaw_unless_paused(); });
  instance_->disk().keep_snapshot();  // A failure must not undo an earlier snapshot.
  ScopeGuard undo([&] {
    request_maintenance();
    instance_->disk().undo_snapshot();
  });
  store::Snapshots(*store_).require_free_name(snapshot.name);
  const auto layer = activity_.is_idle() ? instance_->seal() : instance_->live_snapshot();
  if (!layer) {
    undo.dismiss();
    return false;
  }
  pending_maintenance_ = layer;
  snapshot.created = std::chrono::system_clock::now();
  store::publish_snapshot(
      *store_, snapshot, *layer,
      store::require_layer(*store_, store::Sandboxes::path_of(source.id), store::kOrigin));
  undo.dismiss();
  if (!request.owner) instance_->disk().keep_snapshot();

  ScopeGuard unless_flushed([&] { store::Snapshots(*store_).remove(snapshot.id); });
  if (request.sync) store::flush_queued(*store_);
  unless_flushed.dismiss();
  caller.queue(SnapshotTaken{records::to_text(snapshot)});
  return true;
}

bool KeeperServer::hold_files(const store::HoldFiles& request, Channel& caller) {
  activity_.suspend();
  ScopeGuard unless_held([&] { thaw_unless_paused(); });
  const bool is_busy = !activity_.is_idle();
  store::FilesHeld held = instance_->hold_files();
  // A live snapshot holds copies, which would all have to be read and compared with the originals.
  // One more live snapshot shares its layers instead, and lets the processes continue sooner.
  if (is_busy && request.since_snapshot && instance_->disk().has_live_snapshot()) {
    best_effort([&] {
      request_maintenance();
      const auto layer = instance_->live_snapshot();
      if (!layer) return;
      pending_maintenance_ = held.layer = *layer;
      thaw_unless_paused();
    });
    if (instance_->disk().is_copying()) return false;
  }
  caller.send(held);
  reader_ = std::exchange(caller, {});
  unless_held.dismiss();
  return true;
}

void KeeperServer::release_files_if_read() {
  if (!reader_ || !is_ready(reader_.fd(), POLLIN)) return;
  reader_ = {};
  thaw_unless_paused();
}

void KeeperServer::thaw_unless_paused() {
  if (status_ == paused) return;
  instance_->thaw();
  activity_.resume();
}

}  // namespace sandfork::keeper
