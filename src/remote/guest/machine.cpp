#include "remote/guest/machine.hpp"

#include <unistd.h>

#include <array>
#include <csignal>

#include <climits>

#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "base/sys/procfs.hpp"
#include "base/text/strings.hpp"
#include "exec/workers/account.hpp"
#include "exec/workers/descendants.hpp"
#include "exec/workers/file_worker.hpp"
#include "exec/workers/prepare.hpp"
#include "exec/workers/supervisor.hpp"
#include "remote/guest/pump.hpp"

namespace sandfork::guest {

using namespace std::chrono_literals;

void Machine::set_variables(Env env) {
  // These tell of the service's own shell and user, not of the image.
  for (const char* name : {"HOME", "USER", "LOGNAME", "PWD", "OLDPWD", "SHLVL", "TERM", "_"})
    env.erase(name);
  std::array<char, HOST_NAME_MAX + 1> host{};
  if (::gethostname(host.data(), host.size() - 1) == 0) env["HOSTNAME"] = host.data();
  variables_ = std::move(env);
}

void Machine::add_caller(Channel caller) { calls_.push_back({std::move(caller)}); }

void Machine::bridge_standard_streams(Fd socket) {
  Channel channel(std::move(socket));
  bridges_.insert(workers_.fork(channel, {}, [&] { pump_standard_streams(channel.fd()); }));
}

void Machine::end_processes(const Error& reason) {
  const auto await_workers = [this](Deadline deadline) {
    while (workers_.count() > bridges_.size() && wait_for(workers_.fd(), POLLIN, {deadline}))
      workers_.reap([this](pid_t pid, int) { bridges_.erase(pid); });
  };
  exec::signal_descendants(SIGTERM, bridges_);
  await_workers(deadline_after(2s));
  for (exec::Job& job : jobs_) job.interrupt(reason);
  exec::signal_descendants(SIGKILL, bridges_);
  await_workers(deadline_after(2s));
}

void Machine::watch(exec::PollSet& set) {
  for (exec::Job& job : jobs_) job.watch(set);
  inputs_.watch(set);
  set.watch(workers_.fd(), POLLIN,
            [this] { workers_.reap([this](pid_t pid, int) { bridges_.erase(pid); }); });
  set.wake_at(workers_.next_look());
  for (Call& call : calls_)
    set.watch(call.caller.fd(), call.is_answered ? POLLOUT : POLLIN, [&] { attend(call); });
}

void Machine::advance() {
  workers_.kill_strays();
  inputs_.advance();
  for (exec::Job& job : jobs_) {
    if (job.defies_kill())
      job.interrupt({ErrorCode::unavailable, "the command's processes could not be killed"});
    job.advance();
  }
  jobs_.forget_old();
  calls_.remove_if([](const Call& call) { return !call.caller; });
}

std::uint64_t Machine::memory_kills() const {
  for (const char* file :
       {"/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control"}) {
    if (const Fd events = try_open(AT_FDCWD, file)) {
      const std::string text = read_all(events.get(), kChunkSize, file);
      return parse_number<std::uint64_t>(value_of(text, "oom_kill")).value_or(0);
    }
  }
  return 0;
}

void Machine::attend(Call& call) {
  Channel& caller = call.caller;
  try {
    const bool is_open = call.is_answered || caller.fill();
    while (const auto frame = call.is_answered ? std::nullopt : caller.take()) {
      call.is_answered = !frame->is<Data>();
      call.is_answered ? dispatch(*frame, call) : void(call.input += frame->as<Data>().bytes);
    }
    if (!call.is_answered && is_open) return;
  } catch (const std::exception&) {
    call.is_answered = true;
    if (caller) caller.queue(Failure::of(current_error()));
  }
  if (caller && (!caller.flush() || !caller.has_backlog())) caller = {};
}

void Machine::dispatch(const Frame& request, Call& call) {
  Channel& caller = call.caller;
  if (request.is<exec::StartProcess>()) {
    start_process(request.as<exec::StartProcess>(), call);
  } else if (request.is<exec::ListProcesses>()) {
    jobs_.list(caller);
  } else if (request.is<exec::ProcessRequest>()) {
    jobs_.serve(request.as<exec::ProcessRequest>(), caller);
  } else if (request.is<WriteInput>()) {
    auto [process, bytes] = request.as<WriteInput>();
    inputs_.add(std::move(process), std::move(bytes), std::exchange(caller, {}));
  } else if (request.is<OpenFiles>()) {
    open_files(request.as<OpenFiles>().user, caller);
  } else if (request.is<Prepare>()) {
    caller.queue(prepare(request.as<Prepare>()));
  } else if (request.is<EndProcesses>()) {
    const Failure reason = request.as<EndProcesses>().reason;
    end_processes({reason.code, reason.message});
    caller.queue(Done{});
  } else if (request.is<AskMemoryKills>()) {
    caller.queue(MemoryKills{memory_kills()});
  } else {
    fail(ErrorCode::unsupported, "the sandbox was made by an older sandfork, which cannot do this");
  }
}

void Machine::start_process(exec::StartProcess request, Call& call) {
  request.command.env.insert(variables_.begin(), variables_.end());
  const exec::Job& job = jobs_.start(std::move(request), call.caller, *this, [this](Fd socket) {
    Channel channel(std::move(socket));
    workers_.fork(channel, {}, [&] {
      // So that a lack of memory costs a command, and not the guest.
      best_effort([] { write_setting("/proc/self/oom_score_adj", "1000"); });
      const Fd nothing = open_at(AT_FDCWD, "/dev/null");
      check(::dup2(nothing.get(), STDIN_FILENO), "close stdin");
      exec::supervise(channel);
    });
  });
  if (!call.input.empty()) inputs_.add(job.id(), std::move(call.input), {});
}

void Machine::open_files(const std::string& user, Channel& caller) {
  Channel client = std::exchange(caller, {});
  workers_.fork(client, {}, [&] {
    // It starts no process, so its failure is no reason to hunt for strays.
    try {
      exec::serve_file_request(client, user, own_names_, own_names_.new_file());
      client.send(Done{});
    } catch (const Error&) {
      report_current_error(client);
    }
  });
}

Prepared Machine::prepare(const Prepare& request) const {
  std::string user = request.user;
  if (user.empty()) user = exec::find_account(std::to_string(login_)).name;
  if (user.empty()) user = std::to_string(login_);
  exec::prepare({.cwd = request.cwd, .user = user, .certificates = request.certificates});
  return {user};
}

}  // namespace sandfork::guest
