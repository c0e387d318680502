#pragma once

#include <list>
#include <string>

#include "exec/processes/job_list.hpp"

namespace sandfork::guest {

/// Bytes on their way to the stdin of commands.
class Inputs {
 public:
  explicit Inputs(exec::JobList& jobs) : jobs_(&jobs) {}

  /// `caller` is answered once they are written. If it is closed, stdin ends after them.
  void add(std::string process, std::string bytes, Channel caller);

  void watch(exec::PollSet& set);
  void advance();

 private:
  struct Input {
    std::string process;
    std::string bytes;
    Channel caller;
    std::size_t written = 0;
  };

  /// Returns true once it is done with.
  bool write(Input& input);

  exec::JobList* jobs_;
  std::list<Input> inputs_;
};

}  // namespace sandfork::guest
