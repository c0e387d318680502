// A job is one command as its keeper or guest sees it: its streams, its timeout, its exit status
// and the clients that are reading its output.
#pragma once

#include <cstdint>
#include <list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/ipc/channel.hpp"
#include "exec/processes/poll_set.hpp"
#include "exec/processes/streams.hpp"

namespace sandfork::exec {

/// Sends a short last message without waiting, and hangs up. Does nothing on a closed channel.
template <wire::Message M>
void answer(Channel& caller, const M& message, std::initializer_list<int> fds = {}) {
  if (!caller) return;
  Channel last = std::exchange(caller, {});
  last.queue(message, fds);
  last.flush();
}

/// The interface through which a job finds out whether a resource limit ended it.
class LimitWatch {
 public:
  /// Returns how many processes have been killed for lack of memory.
  virtual std::uint64_t memory_kills() const = 0;
  virtual bool limits_disk() const = 0;
  /// Reports that a file has reached the limit on its size, so the disk may be over its limit too.
  virtual void request_disk_check() = 0;

 protected:
  ~LimitWatch() = default;
};

/// The exit of a process, and the end of the output that its subscribers are sent.
struct JobEnd {
  ProcessExit exit{};
  /// What the process's children write after this position is logged, but not waited for.
  OutputLog::Position output{};
};

/// A client that is sent a process's output as it comes.
class OutputSubscriber {
 public:
  /// `is_owner` is true for the client that started a foreground process.
  OutputSubscriber(Channel client, bool is_owner);

  bool is_owner() const { return is_owner_; }
  bool is_gone() const { return !client_; }
  const OutputLog::Position& position() const { return position_; }

  /// Returns whether the process should wait for this reader. A reader that keeps reading loses
  /// nothing, but one that has stopped cannot hold up a background process.
  bool holds_output() const;

  void watch(PollSet& set);
  /// Sends as much output as the client has room for, and then the exit.
  void feed(const OutputLog& log, const std::optional<JobEnd>& end);
  /// Sends the error after the output that is already queued.
  void interrupt(const Error& error);

 private:
  Channel client_;
  bool is_owner_;
  bool has_sent_end_ = false;
  OutputLog::Position position_{};
  Clock::time_point last_progress_ = Clock::now();
};

/// A job lives from the command's start until nobody can ask about it any more.
class Job {
 public:
  /// `caller` is answered once the supervisor has started the command, or failed to.
  Job(StartProcess request, Channel supervisor, Channel caller, LimitWatch& limits);

  const std::string& id() const { return entry_.id; }
  ProcessEntry entry() const;
  const OutputLog& log() const { return log_; }
  ProcessStreams& streams() { return streams_; }

  bool has_started() const { return entry_.pid != 0; }
  /// Returns 0 until the command has started.
  pid_t supervisor_pid() const { return supervisor_pid_; }
  /// Returns whether any of the job's processes is left.
  bool is_alive() const { return static_cast<bool>(supervisor_); }
  /// Returns whether nothing runs and no client is waiting for output.
  bool is_over() const { return !is_alive() && subscribers_.empty(); }
  bool is_retained() const { return end_ && !request_.foreground; }
  /// Returns whether the job's processes are still there long after they were to be killed.
  bool is_kill_overdue() const { return is_alive() && !stopped_at_ && has_passed(kill_deadline_); }

  void follow(Channel caller);
  void signal(int number);
  /// Kills all the job's processes. `caller`, if it is open, is answered when they are gone.
  void kill(Channel caller = {});
  void kill_for_disk();
  void stop_clock();
  void start_clock();
  /// Ends the job, and sends the error to every client that is waiting for it.
  void interrupt(const Error& error);

  void watch(PollSet& set);
  /// Acts on the events of this iteration of the loop, and on deadlines that have passed.
  void advance();

 private:
  void read_supervisor();
  void on_started(const Started& started);
  void on_exited(const Exited& exited);
  void record_exit(int wait_status);
  void on_all_gone();
  OutputLog::Position oldest_needed() const;

  StartProcess request_;
  ProcessEntry entry_;
  Channel supervisor_;
  pid_t supervisor_pid_ = 0;
  Channel starter_;
  ProcessStreams streams_;
  OutputLog log_;
  std::list<OutputSubscriber> subscribers_;
  std::vector<Channel> killers_;

  Clock::time_point began_ = Clock::now();
  Deadline timeout_;
  Deadline kill_deadline_;
  Deadline output_deadline_;
  /// The time since which `timeout_` and `kill_deadline_` have been paused, if they are.
  std::optional<Clock::time_point> stopped_at_;
  bool timed_out_ = false;
  bool killed_for_disk_ = false;
  /// This is null once the job is interrupted, since the limits may be destroyed with the sandbox.
  LimitWatch* limits_;
  std::uint64_t memory_kills_before_;
  std::optional<JobEnd> end_;
};

}  // namespace sandfork::exec
