#pragma once

#include <string>
#include <vector>

#include <sandfork/driver.hpp>

#include "keeper/protocol.hpp"
#include "providers/local/keeper_client.hpp"

namespace sandfork::local_provider {

class LocalProcess final : public ProcessDriver {
 public:
  LocalProcess(KeeperClient keeper, const Command& command, const StartOptions& options);
  /// Attaches.
  LocalProcess(KeeperClient keeper, std::string id);
  LocalProcess(const LocalProcess&) = delete;
  LocalProcess& operator=(const LocalProcess&) = delete;
  ~LocalProcess() override;

  std::string id() const override { return id_; }
  std::variant<Output, Exit> next(const ReadOptions& options) override;
  void kill() override;
  std::vector<Output> logs() override;
  void write(std::string_view bytes) override;
  void close_stdin() override;
  void resize(TerminalSize size) override;
  void signal(int number) override;

  /// Writes `input` and closes stdin, while passing on output, so that neither blocks the other.
  Exit run_to_end(const RunOptions& options);

 private:
  using Operation = keeper::ProcessRequest::Operation;

  /// Returns the channel once `Done` has come on it.
  Channel request(keeper::ProcessRequest message) const;
  std::variant<Output, Exit> decode(const Frame& frame);

  KeeperClient keeper_;
  std::string id_;
  /// Carries the output, from the start in the foreground and otherwise from the first `next`.
  Channel followed_;
  bool kill_with_handle_ = false;
};

std::vector<ProcessInfo> list_processes(const KeeperClient& keeper);

}  // namespace sandfork::local_provider
