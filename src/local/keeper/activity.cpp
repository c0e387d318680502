#include "local/keeper/activity.hpp"

#include <algorithm>
#include <utility>

#include "api/values/network_layout.hpp"
#include "base/errors.hpp"
#include "base/log.hpp"

namespace sandfork::keeper {

using exec::Job;

void Activity::start_process(exec::StartProcess request, Channel& caller) {
  const records::Settings& settings = instance_->record().settings;
  request.command.env.merge(network::variables_for(settings.secrets));
  request.command.env.merge(settings.all_env());
  if (request.command.user.empty()) request.command.user = settings.user;
  jobs_.start(std::move(request), caller, instance_->limiter(), [this](const Fd& channel) {
    instance_->tell_init(exec::ForkSupervisor{admit_worker()}, {channel.get()});
  });
}

void Activity::open_files(Channel& caller) {
  const auto [for_client, for_worker] = make_socket_pair();
  auto [busy, workers_busy] = make_socket_pair();
  const exec::WorkerLimits limits = admit_worker();
  instance_->ensure_init();  // Starting init forgets the transfers of the previous one.
  std::string temporary = instance_->begin_transfer();
  instance_->tell_init(exec::ForkFileWorker{instance_->record().settings.user, limits, temporary},
                       {for_worker.get(), workers_busy.get()});
  caller.queue(Done{}, {for_client.get()});
  caller.flush();
  transfers_.push_back({Channel(std::move(busy)), std::move(temporary), std::exchange(caller, {})});
}

exec::WorkerLimits Activity::admit_worker() {
  Limiter& limiter = instance_->limiter();
  limiter.check_cgroups(/*at_once=*/true);
  // Measure the disk now, so that the new worker is neither killed for what the last command wrote,
  // nor restricted after that command has freed space.
  if (limiter.may_be_over_disk()) enforce_disk(/*at_once=*/true);
  needs_check_ = limiter.next_check().has_value();
  return limiter.worker_limits();
}

bool Activity::is_idle() {
  forget_finished_transfers();
  return transfers_.empty() && std::ranges::none_of(jobs_, &Job::is_alive);
}

void Activity::suspend() {
  is_suspended_ = true;
  set_clocks();
}

void Activity::resume() {
  is_suspended_ = false;
  set_clocks();
}

// A rename counts against the command that asked for it, and not against those that it freezes.
void Activity::set_clocks() {
  const auto renamer = instance_->rebuilding_for();
  for (Job& job : jobs_) {
    const bool waits = is_suspended_ || (renamer && *renamer != job.supervisor_pid());
    // While init copies one large file, it cannot hand killed processes to their supervisor.
    // Starting a clock again renews the time that a kill may take.
    if (waits || (renamer && job.is_kill_overdue())) job.stop_clock();
    if (!waits) job.start_clock();
  }
}

void Activity::cancel_rename() {
  for (Job& job : jobs_) {
    if (job.supervisor_pid() == instance_->rebuilding_for()) job.kill();
  }
}

void Activity::interrupt(const Error& error) {
  for (Job& job : jobs_) job.interrupt(error);
  transfers_.clear();
  needs_check_ = false;
}

void Activity::watch(exec::PollSet& set) {
  for (Job& job : jobs_) job.watch(set);
  for (const FileTransfer& transfer : transfers_) {
    set.watch(transfer.busy.fd(), POLLIN, [] {});
  }
  if (needs_check_ && !is_suspended_) set.wake_at(instance_->limiter().next_check());
}

void Activity::advance() {
  set_clocks();
  if (needs_check_ && !is_suspended_) enforce_limits();
  for (Job& job : jobs_) job.advance();
  // Ending init is the last resort against processes that fork faster than they can be found.
  if (!instance_->rebuilding_for() && std::ranges::any_of(jobs_, &Job::is_kill_overdue)) {
    write_log("a command could not be killed, so every process in the sandbox is ended");
    instance_->end_init();
  }
  forget_finished_transfers();
  jobs_.forget_old();
}

void Activity::enforce_limits() {
  Limiter& limiter = instance_->limiter();
  if (!has_passed(limiter.next_check())) return;
  needs_check_ = !is_idle();
  // A failed check is repeated later, since the sandbox must not be able to end its keeper.
  best_effort([&] { limiter.check_memory(instance_->procfs()); });
  enforce_disk(/*at_once=*/!needs_check_);
  try {
    limiter.check_cgroups();
  } catch (const Error& error) {
    log_current_error();
    instance_->end_init();
    interrupt(error);
  }
}

void Activity::enforce_disk(bool at_once) {
  if (!instance_->limiter().check_disk([this] { return instance_->disk_used(); }, at_once)) return;
  for (Job& job : jobs_) job.kill_for_disk();
}

void Activity::forget_finished_transfers() {
  transfers_.remove_if([&](FileTransfer& transfer) {
    const bool is_open = transfer.busy.fill();
    const bool has_cleaned_up = transfer.busy.take().has_value();
    if (is_open && !has_cleaned_up) return false;
    instance_->end_transfer(transfer.temporary, has_cleaned_up);
    return true;
  });
}

}  // namespace sandfork::keeper
