#include "keeper/activity.hpp"

#include <algorithm>
#include <utility>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "network/layout.hpp"

namespace sandfork::keeper {
namespace {

// What is remembered of background processes that have exited.
constexpr std::size_t kMaxOldJobs = 256;
constexpr std::size_t kMaxOldOutput = std::size_t{32} << 20U;

void send_logs(const OutputLog& log, Channel& caller) {
  OutputLog::Position position{};
  while (const auto output = log.read(position, log.end())) caller.queue(*output);
}

}  // namespace

void Activity::start_process(StartProcess request, Channel& caller) {
  const store::Settings& settings = instance_->record().settings;
  request.command.env.merge(network::variables_for(settings.secrets));
  request.command.env.insert(settings.env.begin(), settings.env.end());
  if (request.command.user.empty()) request.command.user = settings.user;

  auto [ours, theirs] = make_socket_pair();
  Channel supervisor(std::move(ours));
  supervisor.queue(request.command);
  supervisor.flush();
  instance_->tell_init(init::ForkSupervisor{admit_worker()}, {theirs.get()});
  request.command.env.clear();
  jobs_.emplace_back(std::move(request), std::move(supervisor), std::exchange(caller, {}),
                     instance_->limiter());
}

void Activity::list_processes(Channel& caller) const {
  for (const Job& job : jobs_) {
    if (job.has_started()) caller.queue(job.entry());
  }
  caller.queue(Done{});
}

void Activity::serve(const ProcessRequest& request, Channel& caller) {
  using enum ProcessRequest::Operation;
  const auto job = std::ranges::find(jobs_, request.id, &Job::id);
  if (job == jobs_.end()) {
    // A handle can outlive our memory of its process, which has then exited.
    const auto operation = request.operation;
    if (operation == find || operation == follow || operation == logs) {
      fail(ErrorCode::not_found, "the sandbox has no process " + quote(request.id));
    }
    if (operation == open_stdin) fail(ErrorCode::conflict, "the process has exited");
    caller.queue(Done{});
    return;
  }
  switch (request.operation) {
    case find: break;
    case follow: job->follow(std::exchange(caller, {})); return;
    case logs: send_logs(job->log(), caller); break;
    case open_stdin:
      if (job->streams().input_fd() < 0) {
        fail(ErrorCode::conflict, job->entry().exit ? "the process has exited"
                                                    : "the process's stdin is closed; start it "
                                                      "with `open_stdin` to write to it");
      }
      caller.queue(Done{}, {job->streams().input_fd()});
      return;
    case close_stdin: job->streams().close_input(); break;
    case resize: job->streams().resize(request.size); break;
    case signal: job->signal(request.signal); break;
    case kill: job->kill(std::exchange(caller, {})); return;
    default: wire::fail_malformed();
  }
  caller.queue(Done{});
}

void Activity::open_files(Channel& caller) {
  const auto [for_client, for_worker] = make_socket_pair();
  auto [busy, workers_busy] = make_socket_pair();
  instance_->tell_init(init::ForkFileWorker{instance_->record().settings.user, admit_worker()},
                       {for_worker.get(), workers_busy.get()});
  caller.queue(Done{}, {for_client.get()});
  caller.flush();
  transfers_.push_back({std::move(busy), std::exchange(caller, {})});
}

init::WorkerLimits Activity::admit_worker() {
  Limiter& limiter = instance_->limiter();
  limiter.look_at_cgroups(/*at_once=*/true);
  // So that it is not killed for what the last command wrote, nor held back once that has made
  // room.
  if (limiter.may_be_over_disk()) enforce_disk(/*at_once=*/true);
  needs_look_ = limiter.next_look().has_value();
  return limiter.worker_limits();
}

bool Activity::is_idle() {
  forget_finished_transfers();
  return transfers_.empty() && std::ranges::none_of(jobs_, &Job::is_alive);
}

void Activity::suspend() {
  is_suspended_ = true;
  for (Job& job : jobs_) job.stop_clock();
}

void Activity::resume() {
  is_suspended_ = false;
  for (Job& job : jobs_) job.start_clock();
}

void Activity::interrupt(const Error& error) {
  for (Job& job : jobs_) job.interrupt(error);
  transfers_.clear();
  needs_look_ = false;
}

void Activity::watch(PollSet& set) {
  for (Job& job : jobs_) job.watch(set);
  for (const Transfer& transfer : transfers_) {
    set.watch(transfer.busy.get(), POLLIN, [] {});
  }
  if (needs_look_ && !is_suspended_) set.wake_at(instance_->limiter().next_look());
}

void Activity::advance() {
  if (needs_look_ && !is_suspended_) enforce_limits();
  for (Job& job : jobs_) job.advance();
  // The last resort, for processes that fork faster than they can be found.
  if (std::ranges::any_of(jobs_, &Job::defies_kill)) instance_->end_init();
  forget_finished_transfers();
  forget_old_jobs();
}

void Activity::enforce_limits() {
  Limiter& limiter = instance_->limiter();
  if (!has_passed(limiter.next_look())) return;
  needs_look_ = !is_idle();
  // A look that fails is made again at the next turn. The sandbox must not be able to end its
  // keeper.
  best_effort([&] { limiter.look_at_memory(instance_->procfs()); });
  enforce_disk(/*at_once=*/!needs_look_);
  try {
    limiter.look_at_cgroups();
  } catch (const Error& error) {
    instance_->end_init();
    interrupt(error);
  }
}

void Activity::enforce_disk(bool at_once) {
  if (!instance_->limiter().look_at_disk([this] { return instance_->disk_used(); }, at_once))
    return;
  for (Job& job : jobs_) job.kill_for_disk();
}

void Activity::forget_finished_transfers() {
  transfers_.remove_if(
      [](const Transfer& transfer) { return is_ready(transfer.busy.get(), POLLIN); });
}

void Activity::forget_old_jobs() {
  std::size_t count = 0;
  std::size_t memory = 0;
  for (auto job = jobs_.end(); job != jobs_.begin();) {
    if (!(--job)->is_over()) continue;
    if (job->is_worth_keeping()) {
      memory += job->log().memory();
      if (++count <= kMaxOldJobs && memory <= kMaxOldOutput) continue;
    }
    job = jobs_.erase(job);
  }
}

}  // namespace sandfork::keeper
