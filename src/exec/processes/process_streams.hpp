#pragma once

#include <array>
#include <cstddef>

#include "exec/processes/output_log.hpp"

namespace sandfork::exec {

/// Our ends of a process's stdin, stdout and stderr, or of its terminal.
class ProcessStreams {
 public:
  ProcessStreams() = default;
  /// Takes the descriptors that came with `Started`.
  ProcessStreams(Channel& supervisor, const Execute& command);

  /// -1 once that stream has ended.
  int output_fd(std::size_t stream) const { return outputs_[stream].get(); }
  bool outputs_ended() const { return !outputs_[0] && !outputs_[1]; }

  /// Moves some output to the log, without waiting. Returns how much.
  std::size_t collect(std::size_t stream, OutputLog& log);
  /// Moves all that has been written so far.
  void collect_all(OutputLog& log);
  void close();

  /// -1 if stdin is not open.
  int input_fd() const { return input_.get(); }
  /// On a terminal this types Ctrl-D, and stdin stays open.
  void close_input();
  void drop_input() { input_.reset(); }
  void resize(WindowSize size) const;

 private:
  std::array<Fd, OutputLog::kStreams> outputs_;
  Fd input_;
  bool is_terminal_ = false;
};

}  // namespace sandfork::exec
