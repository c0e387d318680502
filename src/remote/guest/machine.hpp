#pragma once

#include <list>
#include <set>

#include "exec/workers/own_names.hpp"
#include "exec/workers/workers.hpp"
#include "remote/guest/inputs.hpp"
#include "remote/guest/protocol.hpp"

namespace sandfork::guest {

/// Does what conversations ask: it is both keeper and init to a sandbox that has neither.
class Machine final : exec::LimitWatch {
 public:
  explicit Machine(uid_t login) : login_(login) {}

  void set_variables(Env env);
  void add_caller(Channel caller);
  /// Has a process join `socket` to our stdin and stdout.
  void bridge_standard_streams(Fd socket);
  void end_processes(const Error& reason);

  void watch(exec::PollSet& set);
  void advance();

 private:
  struct Call {
    Channel caller;
    std::string input{};
    bool is_answered = false;
  };

  std::uint64_t memory_kills() const override;
  bool limits_disk() const override { return false; }
  void suspect_disk() override {}

  void attend(Call& call);
  void dispatch(const Frame& request, Call& call);
  void start_process(exec::StartProcess request, Call& call);
  void open_files(const std::string& user, Channel& caller);
  Prepared prepare(const Prepare& request) const;

  uid_t login_;
  Env variables_;
  exec::OwnNames own_names_;
  exec::Workers workers_;
  /// The workers that are no part of any command.
  std::set<pid_t> bridges_;
  exec::JobList jobs_;
  Inputs inputs_{jobs_};
  std::list<Call> calls_;
};

}  // namespace sandfork::guest
