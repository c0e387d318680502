#pragma once

#include <list>
#include <optional>
#include <string>

#include "keeper/instance.hpp"
#include "keeper/job.hpp"

namespace sandfork::keeper {

/// The commands and file transfers of a sandbox. Each request is answered through `caller`, or
/// takes it away to answer later.
class Activity {
 public:
  explicit Activity(Instance& instance) : instance_(&instance) {}

  void start_process(StartProcess request, Channel& caller);
  void list_processes(Channel& caller) const;
  void serve(const ProcessRequest& request, Channel& caller);
  void open_files(Channel& caller);

  /// Names something that is running, if anything is.
  std::optional<std::string> describe_running();
  /// For when the sandbox's processes are gone.
  void interrupt(const Error& error);

  void watch(PollSet& set);
  void advance();

 private:
  struct Transfer {
    /// Readable once the worker is done with the files.
    Fd busy;
    /// Stays open until then, so that a client which gives up can wait for it.
    Channel caller;
  };

  void forget_finished_transfers();
  void forget_old_jobs();

  Instance* instance_;
  std::list<Job> jobs_;
  std::list<Transfer> transfers_;
};

}  // namespace sandfork::keeper
