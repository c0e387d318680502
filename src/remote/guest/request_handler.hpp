// Serves the request that each stream carries: commands, processes and file calls. It does for a
// remote sandbox what the keeper and init do for a local one.
#pragma once

#include <list>
#include <set>
#include <string>

#include "exec/processes/job_list.hpp"
#include "exec/workers/children.hpp"
#include "exec/workers/file_worker.hpp"
#include "remote/guest/protocol.hpp"

namespace sandfork::guest {

class RequestHandler final : exec::LimitWatch {
 public:
  explicit RequestHandler(uid_t login) : login_(login) {}

  void set_variables(Env env);
  void add_client(Channel client);
  /// Starts a process that joins `socket` to the guest's stdin and stdout.
  void bridge_stdio(Fd socket);
  void end_processes(const Error& reason);

  void watch(exec::PollSet& set);
  void advance();

 private:
  struct PendingRequest {
    Channel client;
    std::string input{};
    bool is_answered = false;
  };

  /// Bytes on their way to a command's stdin. `client` is answered once they are written; if it is
  /// closed, stdin ends after them.
  struct Input {
    std::string process;
    std::string bytes;
    Channel client;
    std::size_t written = 0;
  };

  std::uint64_t memory_kills() const override;
  bool limits_disk() const override { return false; }
  void request_disk_check() override {}

  void serve(PendingRequest& pending);
  void dispatch(const Frame& request, PendingRequest& pending);
  void start_process(exec::StartProcess request, PendingRequest& pending);
  /// Writes without blocking. Returns true once the input is written or has failed.
  bool write_input(Input& input);
  void open_files(const std::string& user, Channel client);
  Prepared prepare(const PrepareGuest& request) const;

  uid_t login_;
  Env variables_;
  exec::ReservedNames reserved_names_;
  exec::WorkerProcesses workers_;
  /// The worker processes that copy stdio, and belong to no command.
  std::set<pid_t> bridges_;
  exec::JobList jobs_;
  std::list<Input> inputs_;
  std::list<PendingRequest> pending_;
};

}  // namespace sandfork::guest
