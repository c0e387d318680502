#pragma once

#include <list>

#include "exec/processes/job.hpp"

namespace sandfork::exec {

/// The commands of a sandbox. Each request is answered through `caller`, or takes it away to answer
/// later.
class JobList {
 public:
  /// `start_supervisor` gets the channel that is to be the supervisor's.
  Job& start(StartProcess request, Channel& caller, LimitWatch& limits,
             const std::function<void(Fd)>& start_supervisor);
  void list(Channel& caller) const;
  void serve(const ProcessRequest& request, Channel& caller);

  /// Null if it is forgotten.
  Job* find(const std::string& id);
  /// Our end of its stdin. Fails if that is closed.
  int input_of(const std::string& id);

  auto begin() { return jobs_.begin(); }
  auto end() { return jobs_.end(); }

  /// Forgets all but the latest of those that are over.
  void forget_old();

 private:
  std::list<Job> jobs_;
};

}  // namespace sandfork::exec
