#include "exec/processes/job.hpp"

#include <algorithm>
#include <csignal>

#include "base/ids.hpp"
#include "base/sys/process.hpp"

namespace sandfork::exec {
namespace {
constexpr std::chrono::seconds kStalledAfter{2};

using namespace std::chrono_literals;

/// How long after the exit a child may still write, as `tee` does in `cmd > >(tee log)`.
constexpr auto kOutputGrace = 100ms;
constexpr auto kKillLimit = 10s;
/// How far the slowest reader may fall behind before the process has to wait.
constexpr std::uint64_t kMaxLag = std::uint64_t{512} << 10U;

}  // namespace

OutputSubscriber::OutputSubscriber(Channel client, bool is_owner)
    : client_(std::move(client)), is_owner_(is_owner) {}

bool OutputSubscriber::holds_output() const {
  return is_owner_ || !client_.has_backlog() || Clock::now() < last_progress_ + kStalledAfter;
}

void OutputSubscriber::watch(PollSet& set) {
  // A subscriber sends nothing, so a readable channel means that it has hung up.
  set.watch(client_.fd(), POLLIN, [this] { client_ = {}; });
  if (!client_.has_backlog()) return;
  set.watch(client_.fd(), POLLOUT, [] {});
  if (!is_owner_ && holds_output()) set.wake_at(last_progress_ + kStalledAfter);
}

void OutputSubscriber::feed(const OutputLog& log, const std::optional<JobEnd>& end) {
  while (client_) {
    if (!client_.flush() || (has_sent_end_ && !client_.has_backlog())) client_ = {};
    if (!client_ || client_.has_backlog()) return;
    last_progress_ = Clock::now();
    if (const auto output = log.read(position_, end ? end->output : log.end())) {
      client_.queue(*output);
    } else if (end) {
      client_.queue(end->exit);
      has_sent_end_ = true;
    } else {
      return;
    }
  }
}

void OutputSubscriber::interrupt(const Error& error) {
  if (!client_ || has_sent_end_) return;
  client_.queue(Failure::of(error));
  client_.flush();
  has_sent_end_ = true;
}

Job::Job(StartProcess request, Channel supervisor, Channel caller, LimitWatch& limits)
    : request_(std::move(request)),
      entry_{.id = random_id("proc"),
             .started_ns = std::chrono::system_clock::now().time_since_epoch() / 1ns},
      supervisor_(std::move(supervisor)),
      starter_(std::move(caller)),
      limits_(&limits),
      memory_kills_before_(limits.memory_kills()) {
  if (request_.timeout_ms) timeout_ = deadline_after(*request_.timeout_ms * 1ms);
}

ProcessEntry Job::entry() const {
  ProcessEntry entry = entry_;
  entry.argv = request_.command.argv;
  entry.left_children = entry.exit && is_alive();
  entry.on_terminal = request_.command.terminal.has_value();
  return entry;
}

void Job::follow(Channel caller) { subscribers_.emplace_back(std::move(caller), false); }

void Job::signal(int number) {
  if (!is_alive()) return;
  supervisor_.queue(SignalGroup{number});
  supervisor_.flush();
}

void Job::kill(Channel caller) {
  if (!is_alive()) {
    answer(caller, Done{});
    return;
  }
  if (caller) killers_.push_back(std::move(caller));
  if (kill_deadline_) return;
  kill_deadline_ = deadline_after(kKillLimit);
  supervisor_.queue(KillAll{});
  supervisor_.flush();
}

void Job::kill_for_disk() {
  killed_for_disk_ = true;
  kill();
}

void Job::stop_clock() {
  if (!stopped_at_) stopped_at_ = Clock::now();
}

void Job::start_clock() {
  if (!stopped_at_) return;
  if (timeout_) *timeout_ += Clock::now() - *stopped_at_;
  if (kill_deadline_) kill_deadline_ = deadline_after(kKillLimit);
  stopped_at_.reset();
}

void Job::interrupt(const Error& error) {
  limits_ = nullptr;
  answer(starter_, Failure::of(error));
  if (!entry_.exit) {
    for (OutputSubscriber& subscriber : subscribers_) subscriber.interrupt(error);
  }
  on_all_gone();  // Hanging up tells the supervisor to kill them.
}

void Job::watch(PollSet& set) {
  const short events = supervisor_.has_backlog() ? POLLIN | POLLOUT : POLLIN;
  set.watch(supervisor_.fd(), events, [this] { read_supervisor(); });
  const OutputLog::Position needed = oldest_needed();
  for (std::size_t stream = 0; stream < OutputLog::kStreams; ++stream) {
    if (log_.end()[stream] - needed[stream] >= kMaxLag) continue;
    set.watch(streams_.output_fd(stream), POLLIN,
              [this, stream] { streams_.collect(stream, log_); });
  }
  for (OutputSubscriber& subscriber : subscribers_) subscriber.watch(set);
  if (!end_) set.wake_at(output_deadline_);
  if (stopped_at_) return;
  set.wake_at(timeout_);
  if (is_alive()) set.wake_at(kill_deadline_);
}

void Job::advance() {
  if (!stopped_at_ && has_passed(timeout_)) {
    timeout_.reset();
    timed_out_ = true;
    kill();
  }
  if (entry_.exit && !end_ && (streams_.outputs_ended() || has_passed(output_deadline_))) {
    streams_.collect_all(log_);
    end_ = JobEnd{*entry_.exit, log_.end()};
  }
  for (OutputSubscriber& subscriber : subscribers_) {
    subscriber.feed(log_, end_);
    if (subscriber.is_gone() && subscriber.is_owner() && !entry_.exit) kill();
  }
  subscribers_.remove_if(std::mem_fn(&OutputSubscriber::is_gone));
  log_.trim(oldest_needed());
}

OutputLog::Position Job::oldest_needed() const {
  OutputLog::Position needed = log_.end();
  for (const OutputSubscriber& subscriber : subscribers_) {
    if (!subscriber.holds_output()) continue;
    for (std::size_t stream = 0; stream < needed.size(); ++stream) {
      needed[stream] = std::min(needed[stream], subscriber.position()[stream]);
    }
  }
  return needed;
}

void Job::read_supervisor() {
  if (!is_alive()) return;
  try {
    supervisor_.flush();
    const bool is_open = supervisor_.fill();
    while (const auto frame = is_alive() ? supervisor_.take() : std::nullopt) {
      if (has_started()) {
        on_exited(frame->as<Exited>());
      } else {
        on_started(frame->as<Started>());
      }
    }
    if (!is_open) on_all_gone();
  } catch (const Error& error) {
    interrupt(error);
  }
}

void Job::on_started(const Started& started) {
  if (started.pid <= 0) wire::fail_malformed();
  streams_ = ProcessStreams(supervisor_, request_.command);
  entry_.pid = started.pid;
  supervisor_pid_ = started.supervisor;
  Channel starter = std::exchange(starter_, {});
  if (started.has_failed) {
    starter.queue(ProcessFailedToStart{id()});
  } else {
    starter.queue(ProcessStarted{id()});
  }
  if (request_.foreground || request_.follow) {
    subscribers_.emplace_back(std::move(starter), request_.foreground);
  } else {
    starter.flush();
  }
}

void Job::on_exited(const Exited& exited) {
  if (entry_.exit) wire::fail_malformed();
  record_exit(exited.wait_status);
  output_deadline_ = deadline_after(kOutputGrace);
  streams_.drop_input();
  if (!exited.left_children) on_all_gone();
}

void Job::record_exit(int wait_status) {
  // Read the signal from the shell's status, since the killed process is often a shell's child.
  const int signal = shell_status(wait_status) - 128;
  const bool is_limits_doing = limits_ != nullptr && !timed_out_;
  entry_.exit = {.wait_status = wait_status,
                 .timed_out = timed_out_,
                 .duration_ns = (Clock::now() - began_) / 1ns,
                 .out_of_memory = is_limits_doing && signal == SIGKILL &&
                                  limits_->memory_kills() > memory_kills_before_,
                 .out_of_disk = is_limits_doing && limits_->limits_disk() &&
                                (signal == SIGXFSZ || (signal == SIGKILL && killed_for_disk_))};
  if (is_limits_doing && signal == SIGXFSZ) limits_->request_disk_check();
  timeout_.reset();
}

void Job::on_all_gone() {
  supervisor_ = {};
  timeout_.reset();
  // A supervisor that ends without sending `Exited` was killed, and init kills its processes.
  if (has_started() && !entry_.exit) record_exit(SIGKILL);
  answer(starter_, Failure{ErrorCode::unavailable, "the command was killed as it was starting"});
  streams_.collect_all(log_);
  streams_.close();
  for (Channel& killer : std::exchange(killers_, {})) answer(killer, Done{});
}

}  // namespace sandfork::exec
