#include "remote/guest/request_handler.hpp"

#include <unistd.h>

#include <array>
#include <csignal>

#include <climits>

#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "base/sys/procfs.hpp"
#include "base/text/strings.hpp"
#include "exec/processes/job.hpp"
#include "exec/workers/account.hpp"
#include "exec/workers/initial_files.hpp"
#include "exec/workers/supervisor.hpp"
#include "remote/guest/sockets.hpp"

namespace sandfork::guest {

using namespace std::chrono_literals;

void RequestHandler::set_variables(Env env) {
  // These variables describe the service's own shell and user, not the image.
  for (const char* name : {"HOME", "USER", "LOGNAME", "PWD", "OLDPWD", "SHLVL", "TERM", "_"})
    env.erase(name);
  std::array<char, HOST_NAME_MAX + 1> host{};
  if (::gethostname(host.data(), host.size() - 1) == 0) env["HOSTNAME"] = host.data();
  variables_ = std::move(env);
}

void RequestHandler::add_client(Channel client) { pending_.push_back({std::move(client)}); }

void RequestHandler::bridge_stdio(Fd socket) {
  Channel channel(std::move(socket));
  bridges_.insert(workers_.fork(channel, {}, [&] { copy_stdio(channel.fd()); }));
}

void RequestHandler::end_processes(const Error& reason) {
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

void RequestHandler::watch(exec::PollSet& set) {
  for (exec::Job& job : jobs_) job.watch(set);
  for (const Input& input : inputs_) {
    if (exec::Job* job = jobs_.find(input.process))
      set.watch(job->streams().input_fd(), POLLOUT, [] {});
  }
  set.watch(workers_.fd(), POLLIN,
            [this] { workers_.reap([this](pid_t pid, int) { bridges_.erase(pid); }); });
  set.wake_at(workers_.next_check());
  for (PendingRequest& pending : pending_)
    set.watch(pending.client.fd(), pending.is_answered ? POLLOUT : POLLIN, [&] { serve(pending); });
}

void RequestHandler::advance() {
  workers_.kill_orphans();
  inputs_.remove_if([this](Input& input) { return write_input(input); });
  for (exec::Job& job : jobs_) {
    if (job.is_kill_overdue())
      job.interrupt({ErrorCode::unavailable, "the command's processes could not be killed"});
    job.advance();
  }
  jobs_.forget_old();
  pending_.remove_if([](const PendingRequest& pending) { return !pending.client; });
}

std::uint64_t RequestHandler::memory_kills() const {
  for (const char* file :
       {"/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control"}) {
    if (const Fd events = try_open(AT_FDCWD, file)) {
      const std::string text = read_all(events.get(), kChunkSize, file);
      return parse_number<std::uint64_t>(value_of(text, "oom_kill")).value_or(0);
    }
  }
  return 0;
}

void RequestHandler::serve(PendingRequest& pending) {
  Channel& client = pending.client;
  try {
    const bool is_open = pending.is_answered || client.fill();
    while (const auto frame = pending.is_answered ? std::nullopt : client.take()) {
      pending.is_answered = !frame->is<Data>();
      pending.is_answered ? dispatch(*frame, pending)
                          : void(pending.input += frame->as<Data>().bytes);
    }
    if (!pending.is_answered && is_open) return;
  } catch (const std::exception&) {
    pending.is_answered = true;
    if (client) client.queue(Failure::of(current_error()));
  }
  if (client && (!client.flush() || !client.has_backlog())) client = {};
}

void RequestHandler::dispatch(const Frame& request, PendingRequest& pending) {
  Channel& client = pending.client;
  if (request.is<exec::StartProcess>()) {
    start_process(request.as<exec::StartProcess>(), pending);
  } else if (request.is<exec::ListProcesses>()) {
    jobs_.list(client);
  } else if (request.is<exec::ProcessRequest>()) {
    jobs_.serve(request.as<exec::ProcessRequest>(), client);
  } else if (request.is<WriteInput>()) {
    auto [process, bytes] = request.as<WriteInput>();
    inputs_.push_back({std::move(process), std::move(bytes), std::exchange(client, {})});
  } else if (request.is<OpenFiles>()) {
    open_files(request.as<OpenFiles>().user, std::exchange(client, {}));
  } else if (request.is<PrepareGuest>()) {
    client.queue(prepare(request.as<PrepareGuest>()));
  } else if (request.is<EndProcesses>()) {
    const Failure reason = request.as<EndProcesses>().reason;
    end_processes({reason.code, reason.message});
    client.queue(Done{});
  } else if (request.is<AskMemoryKills>()) {
    client.queue(MemoryKills{memory_kills()});
  } else {
    fail(ErrorCode::unsupported,
         "the sandbox was made by an older sandfork, which cannot do this; create a new sandbox "
         "from an image");
  }
}

void RequestHandler::start_process(exec::StartProcess request, PendingRequest& pending) {
  request.command.env.insert(variables_.begin(), variables_.end());
  const exec::Job& job = jobs_.start(std::move(request), pending.client, *this, [this](Fd socket) {
    Channel channel(std::move(socket));
    workers_.fork(channel, {}, [&] {
      // When memory runs out, the kernel should kill a command and not the guest.
      succeeds([] { write_setting("/proc/self/oom_score_adj", "1000"); });
      const Fd nothing = open_at(AT_FDCWD, "/dev/null");
      check(::dup2(nothing.get(), STDIN_FILENO), "close stdin");
      exec::supervise(channel);
    });
  });
  if (!pending.input.empty()) inputs_.push_back({job.id(), std::move(pending.input), {}});
}

bool RequestHandler::write_input(Input& input) {
  exec::Job* job = jobs_.find(input.process);
  if (job != nullptr && job->is_alive() && !job->has_started()) return false;
  try {
    const int stream = jobs_.input_of(input.process);
    while (input.written < input.bytes.size()) {
      const ssize_t count =
          ::write(stream, &input.bytes[input.written], input.bytes.size() - input.written);
      if (count < 0 && errno == EAGAIN && !is_ready(stream, 0)) return false;
      if (count < 0) fail(ErrorCode::conflict, "the process has closed its stdin");
      input.written += static_cast<std::size_t>(count);
    }
    if (!input.client && job != nullptr) job->streams().close_input();
    exec::answer(input.client, Done{});
  } catch (const Error& error) {
    exec::answer(input.client, Failure::of(error));
  }
  return true;
}

void RequestHandler::open_files(const std::string& user, Channel client) {
  workers_.fork(client, {}, [&] {
    // A file worker starts no process, so it exits cleanly to avoid a search for strays.
    try {
      exec::serve_file_request(client, user, reserved_names_, reserved_names_.new_file());
      client.send(Done{});
    } catch (const Error&) {
      report_current_error(client);
    }
  });
}

Prepared RequestHandler::prepare(const PrepareGuest& request) const {
  std::string user = request.user;
  if (user.empty()) user = exec::find_account(std::to_string(login_)).name;
  if (user.empty()) user = std::to_string(login_);
  exec::prepare({.cwd = request.cwd, .user = user, .certificates = request.certificates});
  return {user};
}

}  // namespace sandfork::guest
