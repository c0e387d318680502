#include "exec/processes/job_list.hpp"

#include <algorithm>
#include <utility>

#include "base/errors.hpp"
#include "base/text/strings.hpp"

namespace sandfork::exec {
namespace {

// These limit what is remembered of background processes that have exited.
constexpr std::size_t kMaxOldJobs = 256;
constexpr std::size_t kMaxOldOutput = std::size_t{32} << 20U;

void send_logs(const OutputLog& log, Channel& caller) {
  OutputLog::Position position{};
  while (const auto output = log.read(position, log.end())) caller.queue(*output);
}

}  // namespace

Job& JobList::start(StartProcess request, Channel& caller, LimitWatch& limits,
                    const std::function<void(Fd)>& start_supervisor) {
  auto [ours, theirs] = make_socket_pair();
  Channel supervisor(std::move(ours));
  supervisor.queue(request.command);
  supervisor.flush();
  start_supervisor(std::move(theirs));
  request.command.env.clear();
  return jobs_.emplace_back(std::move(request), std::move(supervisor), std::exchange(caller, {}),
                            limits);
}

void JobList::list(Channel& caller) const {
  for (const Job& job : jobs_) {
    if (job.has_started()) caller.queue(job.entry());
  }
  caller.queue(Done{});
}

void JobList::serve(const ProcessRequest& request, Channel& caller) {
  using enum ProcessRequest::Operation;
  if (request.operation == open_stdin) {
    caller.queue(Done{}, {input_of(request.id)});
    return;
  }
  Job* job = this->find(request.id);
  if (job == nullptr) {
    // A client's handle can outlive our record of its process, which has then exited.
    const auto operation = request.operation;
    if (operation == find || operation == follow || operation == logs) {
      fail(ErrorCode::not_found, "the sandbox has no process " + quote(request.id));
    }
    caller.queue(Done{});
    return;
  }
  switch (request.operation) {
    case find: break;
    case follow: job->follow(std::exchange(caller, {})); return;
    case logs: send_logs(job->log(), caller); break;
    case close_stdin: job->streams().close_input(); break;
    case resize: job->streams().resize(request.size); break;
    case signal: job->signal(request.signal); break;
    case kill: job->kill(std::exchange(caller, {})); return;
    default: wire::fail_malformed();
  }
  caller.queue(Done{});
}

Job* JobList::find(const std::string& id) {
  const auto job = std::ranges::find(jobs_, id, &Job::id);
  return job == jobs_.end() ? nullptr : &*job;
}

int JobList::input_of(const std::string& id) {
  Job* job = find(id);
  if (job != nullptr && job->streams().input_fd() >= 0) return job->streams().input_fd();
  fail(ErrorCode::conflict,
       job == nullptr || job->entry().exit
           ? "the process has exited"
           : "the process's stdin is closed; start it with `open_stdin` to write to it");
}

void JobList::forget_old() {
  std::size_t count = 0;
  std::size_t memory = 0;
  for (auto job = jobs_.end(); job != jobs_.begin();) {
    if (!(--job)->is_over()) continue;
    if (job->is_retained()) {
      memory += job->log().memory();
      if (++count <= kMaxOldJobs && memory <= kMaxOldOutput) continue;
    }
    job = jobs_.erase(job);
  }
}

}  // namespace sandfork::exec
