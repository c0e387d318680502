#pragma once

#include <list>
#include <optional>
#include <string>
#include <vector>

#include "exec/processes/follower.hpp"
#include "exec/processes/limit_watch.hpp"
#include "exec/processes/process_streams.hpp"

namespace sandfork::exec {

/// One command, from its start until nobody can ask about it any more.
class Job {
 public:
  /// `caller` is answered once the supervisor has started the command, or failed to.
  Job(StartProcess request, Channel supervisor, Channel caller, LimitWatch& limits);

  const std::string& id() const { return entry_.id; }
  ProcessEntry entry() const;
  const OutputLog& log() const { return log_; }
  ProcessStreams& streams() { return streams_; }

  bool has_started() const { return entry_.pid != 0; }
  /// It is 0 until the command has started.
  pid_t supervisor_pid() const { return supervisor_pid_; }
  /// Whether any of its processes is left.
  bool is_alive() const { return static_cast<bool>(supervisor_); }
  /// Nothing runs, and nobody is waiting for anything.
  bool is_over() const { return !is_alive() && followers_.empty(); }
  bool is_worth_keeping() const { return ending_ && !request_.foreground; }
  /// Its processes were to be killed, and are still there long after.
  bool defies_kill() const { return is_alive() && !stopped_at_ && has_passed(kill_deadline_); }

  void follow(Channel caller);
  void signal(int number);
  /// `caller`, if open, is answered when all its processes are gone.
  void kill(Channel caller = {});
  void kill_for_disk();
  void stop_clock();
  void start_clock();
  /// Ends it for everyone who waits on it.
  void interrupt(const Error& error);

  void watch(PollSet& set);
  /// Acts on what the turn of the loop brought, and on the time.
  void advance();

 private:
  void hear_supervisor();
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
  std::list<Follower> followers_;
  std::vector<Channel> killers_;

  Clock::time_point began_ = Clock::now();
  Deadline timeout_;
  Deadline kill_deadline_;
  Deadline output_deadline_;
  /// Set while the two first of those stand still.
  std::optional<Clock::time_point> stopped_at_;
  bool timed_out_ = false;
  bool killed_for_disk_ = false;
  /// Null once the job is interrupted, since that may go with the sandbox.
  LimitWatch* limits_;
  std::uint64_t memory_kills_before_;
  std::optional<Ending> ending_;
};

}  // namespace sandfork::exec
