#pragma once

#include <list>

#include "exec/processes/job_list.hpp"
#include "local/keeper/instance.hpp"

namespace sandfork::keeper {

/// The commands and file transfers of a sandbox. Each request is answered through `caller`, or
/// takes it away to answer later.
class Activity {
 public:
  explicit Activity(Instance& instance) : instance_(&instance) {}

  void start_process(exec::StartProcess request, Channel& caller);
  exec::JobList& processes() { return jobs_; }
  void open_files(Channel& caller);

  bool is_idle();
  /// While the processes are frozen, their timeouts stand still. Each of the two can be repeated.
  void suspend();
  void resume();
  /// Kills the command, if there is one, for which init is rebuilding a directory.
  void cancel_rename();
  /// For when the sandbox's processes are gone.
  void interrupt(const Error& error);

  void watch(exec::PollSet& set);
  void advance();

 private:
  struct Transfer {
    /// Readable once the worker is done with the files.
    Channel busy;
    std::string temporary;
    /// Stays open until then, so that a client which gives up can wait for it.
    Channel caller;
  };

  exec::WorkerLimits admit_worker();
  void set_clocks();
  void enforce_limits();
  void enforce_disk(bool at_once);
  void forget_finished_transfers();

  Instance* instance_;
  exec::JobList jobs_;
  std::list<Transfer> transfers_;
  bool is_suspended_ = false;
  /// Something has run since the limits were last looked at.
  bool needs_look_ = false;
};

}  // namespace sandfork::keeper
