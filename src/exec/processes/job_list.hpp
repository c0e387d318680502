// The table of a sandbox's commands, with which a keeper or a guest serves process requests.
#pragma once

#include <list>

#include "exec/processes/job.hpp"

namespace sandfork::exec {

/// Each request is either answered on `caller` at once, or takes that channel to answer later.
class JobList {
 public:
  /// Starts a job. `start_supervisor` is given the supervisor's end of its channel.
  Job& start(StartProcess request, Channel& caller, LimitWatch& limits,
             const std::function<void(Fd)>& start_supervisor);
  void list(Channel& caller) const;
  void serve(const ProcessRequest& request, Channel& caller);

  /// Returns null if the job is unknown or has been forgotten.
  Job* find(const std::string& id);
  /// Returns our end of the job's stdin, and fails if that is closed.
  int input_of(const std::string& id);

  auto begin() { return jobs_.begin(); }
  auto end() { return jobs_.end(); }

  /// Forgets the jobs that are over, except the latest background ones.
  void forget_old();

 private:
  std::list<Job> jobs_;
};

}  // namespace sandfork::exec
