#pragma once

#include <string>
#include <vector>

#include <sandfork/driver.hpp>

#include "exec/client/connection.hpp"
#include "exec/processes/protocol.hpp"

namespace sandfork::exec {

/// A command that a keeper or a guest runs. Only the way to its stdin is left open.
class JobProcess : public ProcessDriver {
 public:
  /// `channel` is a new one of `line`.
  JobProcess(const Connection& line, Channel channel, const Command& command,
             const StartOptions& options);
  /// Attaches.
  JobProcess(const Connection& line, std::string id);
  JobProcess(const JobProcess&) = delete;
  JobProcess& operator=(const JobProcess&) = delete;
  ~JobProcess() override;

  std::string id() const override { return id_; }
  bool failed_to_start() const override { return failed_to_start_; }
  std::variant<Output, Exit> next(const ReadOptions& options) override;
  void kill() override;
  std::vector<Output> logs() override;
  void close_stdin() override;
  void resize(TerminalSize size) override;
  void signal(int number) override;

 protected:
  using Operation = ProcessRequest::Operation;

  const Connection& line() const { return *line_; }
  Channel& followed() { return followed_; }
  /// Returns the channel once `Done` has come on it.
  Channel request(ProcessRequest message) const;
  std::variant<Output, Exit> decode(const Frame& frame);

 private:
  const Connection* line_;
  std::string id_;
  /// Carries the output, from the start if the options say so, and otherwise from the first `next`.
  Channel followed_;
  bool failed_to_start_ = false;
  bool kill_with_handle_ = false;
};

/// For the foreground process that `run` is.
StartOptions start_options_for(const RunOptions& options);
/// Gives output to its sink. Returns the exit, if the event is that.
std::optional<Exit> pass_on(const std::variant<Output, Exit>& event, const RunOptions& options);

std::vector<ProcessInfo> list_processes(const Connection& line);

}  // namespace sandfork::exec
