// Tracks the commands and file transfers that run in a sandbox, with their timeouts and limits.
#pragma once

#include <list>

#include "exec/processes/job_list.hpp"
#include "local/keeper/instance.hpp"

namespace sandfork::keeper {

/// A method that takes a `caller` either answers it, or takes the channel away to answer later.
class Activity {
 public:
  explicit Activity(Instance& instance) : instance_(&instance) {}

  void start_process(exec::StartProcess request, Channel& caller);
  exec::JobList& processes() { return jobs_; }
  void open_files(Channel& caller);

  bool is_idle();
  /// `suspend` stops the commands' timeouts during a freeze, until `resume`. Both are safe to
  /// repeat.
  void suspend();
  void resume();
  /// Kills the command, if there is one, for which init is rebuilding a directory.
  void cancel_rename();
  /// Fails every command with `error` and drops the transfers, once the processes are gone.
  void interrupt(const Error& error);

  void watch(exec::PollSet& set);
  void advance();

 private:
  struct FileTransfer {
    /// This channel becomes readable once the worker is done with the files.
    Channel busy;
    std::string temporary;
    /// The client's channel stays open until then, so that a client which gives up can wait for it.
    Channel caller;
  };

  exec::WorkerLimits admit_worker();
  void set_clocks();
  void enforce_limits();
  void enforce_disk(bool at_once);
  void forget_finished_transfers();

  Instance* instance_;
  exec::JobList jobs_;
  std::list<FileTransfer> transfers_;
  bool is_suspended_ = false;
  /// Whether anything has run since the limits were last checked.
  bool needs_check_ = false;
};

}  // namespace sandfork::keeper
