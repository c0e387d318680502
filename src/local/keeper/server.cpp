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
#include "local/common/store/durability.hpp"
#include "local/common/store/expiry.hpp"
#include "local/common/store/layers.hpp"
#include "local/common/store/reserve.hpp"
#include "local/keeper/maintenance.hpp"
#include "local/keeper/network_protocol.hpp"
#include "local/keeper/status.hpp"

namespace sandfork::keeper {
namespace {

using enum SandboxStatus;

Fd catch_terminate_signal() {
  sigset_t signals;
  ::sigemptyset(&signals);
  ::sigaddset(&signals, SIGTERM);
  check(::sigprocmask(SIG_BLOCK, &signals, nullptr), "block SIGTERM");
  return own(::signalfd(-1, &signals, SFD_CLOEXEC), "catch SIGTERM");
}

TakeEnvelope envelope_from(Channel& caller, const std::optional<Failure>& lack) {
  return [&caller, lack] {
    if (lack) fail(lack->code, lack->message);
    return caller.take_fd();
  };
}

}  // namespace

Server::Server(const store::Store& store, Instance& instance, Fd listener, SandboxStatus status)
    : store_(&store),
      instance_(&instance),
      activity_(instance),
      lifetime_(instance.record(), store::read_expiry(store, instance.record().id)),
      listener_(std::move(listener)),
      status_(status),
      terminate_signal_(catch_terminate_signal()) {
  meet_lifetime_unasked();
}

void Server::add_caller(Channel caller) { calls_.push_back({std::move(caller)}); }

bool Server::is_needed() const {
  if (!calls_.empty() || reader_) return true;
  return status_ && (status_ != stopped || (lifetime_.is_limited() && !is_leaving_));
}

void Server::run() {
  for (stop_if_idle(); is_needed(); stop_if_idle()) turn();
  if (status_) ::unlinkat(instance_->folder(), kSocketName, 0);
}

void Server::turn() {
  exec::PollSet set;
  activity_.watch(set);
  set.watch(instance_->init_channel(), POLLIN, [this] { instance_->hear_init(); });
  set.watch(instance_->init_process(), POLLIN, [this] { instance_->end_init(); });
  set.watch(reader_.fd(), POLLIN, [] {});
  if (auto& uplink = instance_->uplink()) uplink->watch(set);
  watch_lifetime(set);
  set.watch(terminate_signal_.get(), POLLIN, [this] {
    // The machine is shutting down, or someone wants this process gone.
    terminate_signal_.reset();
    is_leaving_ = true;
    lifetime_.is_scoped() ? destroy() : stop();
  });
  for (Call& call : calls_) {
    if (call.waiting) continue;
    set.watch(call.caller.fd(), call.answered ? POLLOUT : POLLIN, [&] { attend(call); });
  }
  set.watch(listener_.get(), POLLIN, [this] { accept_callers(); });
  if (!reader_) set.wake_at(idle_stop_);
  set.dispatch();

  release_files_if_read();
  for (Call& call : calls_) {
    if (call.waiting) attend(call);
  }
  activity_.advance();
  calls_.remove_if([](const Call& call) { return !call.caller; });
  instance_->unmount_if_ended();
  if (const auto layer = std::exchange(for_janitor_, {})) fork_janitor(*store_, *layer);
}

// A connection to the sandbox needs a process at its end, so it needs no count of its own.
void Server::stop_if_idle() {
  const Timeout& idle = instance_->record().idle;
  if (!idle || status_ != running || !activity_.is_idle()) {
    idle_stop_.reset();
  } else if (!idle_stop_) {
    idle_stop_ = deadline_after(idle);
  } else if (!reader_ && has_passed(idle_stop_)) {
    idle_stop_.reset();
    best_effort([this] { stop(); });
  }
}

void Server::watch_lifetime(exec::PollSet& set) {
  if (has_passed(lifetime_retry_)) lifetime_retry_.reset();
  set.wake_at(lifetime_retry_);
  if (!status_ || lifetime_retry_) return;
  // The end of what an action waits for starts another turn.
  if (reader_ || instance_->rebuilding_for()) {
    if (const auto action = lifetime_.due_action(); action && must_wait(*action)) return;
  }
  lifetime_.watch(set, [this] { meet_lifetime_unasked(); });
}

bool Server::must_wait(Expiry::Action action) const {
  if (action == Expiry::Action::destroy) return false;
  return reader_ || (action == Expiry::Action::pause && instance_->rebuilding_for());
}

void Server::set_expiry(const Expiry& expiry) {
  store::make_room(*store_);
  store::write_expiry(*store_, instance_->record().id, expiry);
  instance_->disown();
  lifetime_ = Lifetime(instance_->record(), expiry);
  lifetime_retry_.reset();
  meet_lifetime();
}

void Server::meet_lifetime() {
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

void Server::meet_lifetime_unasked() {
  try {
    meet_lifetime();
  } catch (const std::exception&) {
    // If the keeper ends, so do the processes, and the next client removes the files.
    if (lifetime_.due_action() == Expiry::Action::destroy) throw;
    lifetime_retry_ = deadline_after(std::chrono::seconds(10));
  }
}

void Server::accept_callers() {
  while (listener_) {
    Fd socket(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!socket) return;
    add_caller(Channel(std::move(socket)));
    attend(calls_.back());  // The request is usually there already.
  }
}

void Server::attend(Call& call) {
  Channel& caller = call.caller;
  if (!call.answered) {
    try {
      const bool is_open = call.waiting || caller.fill();
      const auto request = call.waiting ? std::exchange(call.waiting, {}) : caller.take();
      if (!request && is_open) return;
      if (request && must_wait(*request)) {
        call.waiting = request;
        return;
      }
      call.answered = true;
      if (request) dispatch(*request, caller);
    } catch (const std::exception&) {
      call.answered = true;
      if (caller) caller.queue(Failure::of(current_error()));
    }
  }
  if (caller && (!caller.flush() || !caller.has_backlog())) caller = {};
}

bool Server::must_wait(const Frame& request) const {
  const bool freezes =
      request.is<TakeSnapshot>() || request.is<store::HoldFiles>() || request.is<Pause>();
  const bool may_change_files = request.is<exec::StartProcess>() || request.is<OpenFiles>() ||
                                request.is<Start>() || request.is<Stop>() || request.is<Resume>() ||
                                request.is<RollBack>();
  if (!status_) return false;
  if (request.is<SetExpiry>()) {
    const Expiry expiry = request.as<SetExpiry>().expiry();
    return expiry.time <= std::chrono::system_clock::now() && must_wait(expiry.action);
  }
  if (reader_) return freezes || may_change_files;
  // Waiting for init instead would keep us from timeouts and kills for as long as the rebuild
  // lasts.
  return freezes && instance_->rebuilding_for().has_value();
}

void Server::dispatch(const Frame& request, Channel& caller) {
  if (!status_ && !request.is<Destroy>()) throw destroyed_error(instance_->record().id);
  if (obey(request, caller)) {
    caller.queue(Done{});
  } else if (serve_network(request, caller)) {
    return;
  } else if (request.is<TakeSnapshot>()) {
    caller.queue(SnapshotTaken{records::to_text(snapshot(request.as<TakeSnapshot>()))});
  } else if (request.is<store::HoldFiles>()) {
    hold_files(request.as<store::HoldFiles>(), caller);
  } else if (request.is<AskUsage>()) {
    const Usage usage = instance_->usage();
    caller.queue(Used{usage.cpu_time.count(), usage.memory, usage.pids, usage.disk,
                      usage.memory_kills, usage.enforcement});
  } else if (request.is<AskTimelines>()) {
    caller.queue(instance_->timelines());
  } else if (request.is<exec::StartProcess>()) {
    require_running();
    activity_.start_process(request.as<exec::StartProcess>(), caller);
  } else if (request.is<OpenFiles>()) {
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
}

bool Server::serve_network(const Frame& request, Channel& caller) {
  if (request.is<network::AskStatus>()) {
    auto& uplink = instance_->uplink();
    if (uplink && uplink->has_relay()) {
      uplink->refer(network::AskStatus{}, caller);
    } else {
      caller.queue(network::Status{.fault = uplink ? uplink->fault() : ""});
    }
  } else if (request.is<OpenPort>()) {
    const auto [port, listen, any_user, until_stop] = request.as<OpenPort>();
    const records::PortRecord opened = instance_->expose(port, {listen, any_user, until_stop});
    caller.queue(PortOpened{opened.host_port, opened.any_user});
  } else if (request.is<network::Observe>()) {
    require_uplink().refer(network::Observe{}, caller);
  } else if (request.is<network::Lend>()) {
    require_uplink().lend({std::vector<Env>(request.as<network::Lend>().routes)}, caller);
  } else if (request.is<network::LendToHeaders>()) {
    require_uplink().lend(request.as<network::LendToHeaders>(), caller);
  } else {
    return false;
  }
  return true;
}

bool Server::obey(const Frame& request, Channel& caller) {
  if (request.is<Start>()) {
    start(envelope_from(caller, request.as<Start>().lack));
  } else if (request.is<SetPolicy>()) {
    const auto [lack, policy] = request.as<SetPolicy>();
    instance_->set_policy(policy, envelope_from(caller, lack));
  } else if (request.is<AddDenies>()) {
    const auto [lack, entries] = request.as<AddDenies>();
    instance_->set_policy({.deny = entries}, envelope_from(caller, lack));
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
  } else if (request.is<UndoSnapshot>()) {
    instance_->undo_snapshot();
  } else if (request.is<Destroy>()) {
    destroy();
  } else {
    return false;
  }
  return true;
}

void Server::require_started() const {
  if (status_ == stopped) throw stopped_error(instance_->record().id);
}

void Server::require_running() const {
  require_started();
  if (status_ == paused) throw paused_error(instance_->record().id);
}

NetworkManager& Server::require_uplink() const {
  auto& uplink = instance_->uplink();
  if (!uplink) throw stopped_error(instance_->record().id);
  return *uplink;
}

void Server::set_status(SandboxStatus status) {
  if (status != running) store::make_room(*store_);
  mark_status(instance_->folder(), status);
  status_ = status;
}

void Server::start(const TakeEnvelope& take_envelope) {
  idle_stop_.reset();
  if (status_ == stopped) {
    instance_->start(take_envelope());
    set_status(running);
  }
  require_running();
}

void Server::stop() {
  if (!status_) return;
  set_status(stopped);
  const ScopeGuard tell_callers([&] {
    activity_.resume();
    activity_.interrupt(stopped_error(instance_->record().id));
  });
  activity_.cancel_rename();  // Otherwise init may not pass SIGTERM on in time.
  instance_->stop();
}

void Server::pause() {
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

void Server::resume() {
  require_started();
  set_status(running);
  instance_->thaw();
  activity_.resume();
}

void Server::destroy() {
  if (!status_) return;
  instance_->destroy();
  status_.reset();
  listener_.reset();
  activity_.interrupt(destroyed_error(instance_->record().id));
}

void Server::roll_back(const std::string& layer) {
  for_janitor_.emplace();
  // Its old processes may be gone even if it fails.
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

records::SnapshotRecord Server::snapshot(const TakeSnapshot& request) {
  const records::SandboxRecord& source = instance_->record();
  records::SnapshotRecord snapshot{
      .id = request.owner ? random_id(records::kTemporaryPrefix) : store::Snapshots::new_id(),
      .name = request.name,
      .source = source.id,
      .settings = source.settings};
  if (request.owner) snapshot.owner = identify(*request.owner);
  store::Snapshots(*store_).require_free_name(snapshot.name);

  for_janitor_.emplace();
  activity_.suspend();
  const ScopeGuard carry_on([&] { thaw_unless_paused(); });
  ScopeGuard undo([&] {
    for_janitor_.emplace();
    instance_->undo_snapshot();
  });
  for_janitor_ = activity_.is_idle() ? instance_->seal() : instance_->capture();
  snapshot.created = std::chrono::system_clock::now();
  store::publish_snapshot(
      *store_, snapshot, *for_janitor_,
      store::require_layer(*store_, store::Sandboxes::path_of(source.id), store::kOrigin));
  undo.dismiss();
  if (!request.owner) instance_->keep_snapshot();

  ScopeGuard unless_flushed([&] { store::Snapshots(*store_).remove(snapshot.id); });
  if (request.sync) store::flush_queued(*store_);
  unless_flushed.dismiss();
  return snapshot;
}

void Server::hold_files(const store::HoldFiles& request, Channel& caller) {
  activity_.suspend();
  ScopeGuard unless_held([&] { thaw_unless_paused(); });
  const bool is_busy = !activity_.is_idle();
  store::FilesHeld held = instance_->hold_files();
  // A snapshot of a busy sandbox holds copies, which would all have to be read and compared with
  // the originals. One more capture shares its layers instead, and lets the processes go on sooner.
  if (is_busy && request.since_snapshot && instance_->has_capture()) {
    best_effort([&] {
      for_janitor_.emplace();
      for_janitor_ = held.layer = instance_->capture();
      thaw_unless_paused();
    });
  }
  caller.send(held);
  reader_ = std::exchange(caller, {});
  unless_held.dismiss();
}

void Server::release_files_if_read() {
  if (!reader_ || !is_ready(reader_.fd(), POLLIN)) return;
  reader_ = {};
  thaw_unless_paused();
}

void Server::thaw_unless_paused() {
  if (status_ == paused) return;
  instance_->thaw();
  activity_.resume();
}

}  // namespace sandfork::keeper
