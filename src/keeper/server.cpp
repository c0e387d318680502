#include "keeper/server.hpp"

#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <utility>

#include "base/errors.hpp"
#include "base/process.hpp"
#include "keeper/janitor.hpp"
#include "keeper/status.hpp"
#include "store/layers.hpp"

namespace sandfork::keeper {
namespace {

/// Returns no descriptor if that process has ended.
Fd open_owner(const store::ProcessIdentity& owner) {
  if (owner.boot != boot_id()) return {};
  Fd process = open_process(owner.pid);
  const auto status = process_status(owner.pid);
  return status && status->started == owner.started ? std::move(process) : Fd();
}

Fd catch_terminate_signal() {
  sigset_t signals;
  ::sigemptyset(&signals);
  ::sigaddset(&signals, SIGTERM);
  check(::sigprocmask(SIG_BLOCK, &signals, nullptr), "block SIGTERM");
  return own(::signalfd(-1, &signals, SFD_CLOEXEC), "catch SIGTERM");
}

}  // namespace

Server::Server(const store::Store& store, Instance& instance, Fd listener, State state)
    : store_(&store),
      instance_(&instance),
      activity_(instance),
      listener_(std::move(listener)),
      state_(state),
      terminate_signal_(catch_terminate_signal()) {
  if (const auto& owner = instance.record().owner) {
    owner_ = open_owner(*owner);
    if (!owner_) destroy();
  }
}

void Server::add_caller(Channel caller) { calls_.push_back({std::move(caller)}); }

bool Server::is_needed() const {
  return !calls_.empty() || state_ == State::running || (state_ == State::stopped && owner_);
}

void Server::run() {
  while (is_needed()) turn();
  if (state_ == State::stopped) ::unlinkat(instance_->folder(), kSocketName, 0);
}

void Server::turn() {
  PollSet set;
  activity_.watch(set);
  set.watch(instance_->init_process(), POLLIN, [this] { instance_->end_init(); });
  set.watch(owner_.get(), POLLIN, [this] { destroy(); });
  set.watch(terminate_signal_.get(), POLLIN, [this] {
    // The machine is shutting down, or someone wants this process gone.
    terminate_signal_.reset();
    owner_ ? destroy() : stop();
  });
  for (Call& call : calls_) {
    set.watch(call.caller.fd(), call.answered ? POLLOUT : POLLIN, [&] { attend(call); });
  }
  set.watch(listener_.get(), POLLIN, [this] { accept_callers(); });
  set.dispatch();

  activity_.advance();
  calls_.remove_if([](const Call& call) { return !call.caller; });
  instance_->unmount_if_ended();
  if (std::exchange(needs_janitor_, false)) fork_janitor(*store_);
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
      const bool is_open = caller.fill();
      const auto request = caller.take();
      if (!request && is_open) return;
      call.answered = true;
      if (request) dispatch(*request, caller);
    } catch (const std::exception&) {
      call.answered = true;
      if (caller) caller.queue(Failure::of(current_error()));
    }
  }
  if (caller && (!caller.flush() || !caller.has_backlog())) caller = {};
}

void Server::dispatch(const Frame& request, Channel& caller) {
  if (request.is<Destroy>()) {
    destroy();
    caller.queue(Done{});
    return;
  }
  if (state_ == State::destroyed) throw destroyed_error(instance_->record().id);

  if (request.is<Start>() || request.is<Stop>()) {
    request.is<Start>() ? start() : stop();
    caller.queue(Done{});
  } else if (request.is<TakeSnapshot>()) {
    snapshot(request.as<TakeSnapshot>(), caller);
  } else if (request.is<StartProcess>()) {
    require_running();
    activity_.start_process(request.as<StartProcess>(), caller);
  } else if (request.is<OpenFiles>()) {
    require_running();
    activity_.open_files(caller);
  } else if (request.is<ListProcesses>()) {
    require_running();
    activity_.list_processes(caller);
  } else if (request.is<ProcessRequest>()) {
    require_running();
    activity_.serve(request.as<ProcessRequest>(), caller);
  } else {
    fail(ErrorCode::unsupported,
         "the sandbox was started by an older sandfork, which cannot do this; stop and start it");
  }
}

void Server::require_running() const {
  if (state_ != State::running) throw stopped_error(instance_->record().id);
}

void Server::start() {
  if (state_ == State::running) return;
  instance_->ensure_init();
  mark_running(instance_->folder());
  state_ = State::running;
}

void Server::stop() {
  if (state_ == State::destroyed) return;
  if (state_ == State::running) {
    mark_stopped(instance_->folder());
    state_ = State::stopped;
    instance_->terminate();
    activity_.interrupt(stopped_error(instance_->record().id));
  }
  instance_->unmount_if_ended();
  store::flush(*store_);
}

void Server::destroy() {
  if (state_ == State::destroyed) return;
  instance_->destroy();
  state_ = State::destroyed;
  listener_.reset();
  owner_.reset();
  activity_.interrupt(destroyed_error(instance_->record().id));
}

void Server::snapshot(const TakeSnapshot& request, Channel& caller) {
  if (const auto running = activity_.describe_running()) {
    fail(ErrorCode::conflict,
         "cannot snapshot while " + *running + " is running; wait for it, or kill it");
  }
  needs_janitor_ = true;
  const store::SnapshotRecord snapshot = instance_->snapshot(request.name);
  if (request.sync) store::flush(*store_);
  caller.queue(SnapshotTaken{store::to_text(snapshot)});
}

}  // namespace sandfork::keeper
