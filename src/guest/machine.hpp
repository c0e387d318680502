#pragma once

#include <list>
#include <set>

#include "guest/inputs.hpp"
#include "guest/protocol.hpp"
#include "init/own_names.hpp"
#include "init/workers.hpp"

namespace sandfork::guest {

/// Does what conversations ask: it is both keeper and init to a sandbox that has neither.
class Machine final : jobs::LimitWatch {
 public:
  explicit Machine(uid_t login) : login_(login) {}

  void set_variables(Env env);
  void add_caller(Channel caller);
  /// Has a process join `socket` to our stdin and stdout.
  void bridge_standard_streams(Fd socket);
  void end_processes(const Error& reason);

  void watch(jobs::PollSet& set);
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
  void start_process(jobs::StartProcess request, Call& call);
  void open_files(const std::string& user, Channel& caller);
  Prepared prepare(const Prepare& request) const;

  uid_t login_;
  Env variables_;
  init::OwnNames own_names_;
  init::Workers workers_;
  /// The workers that are no part of any command.
  std::set<pid_t> bridges_;
  jobs::JobList jobs_;
  Inputs inputs_{jobs_};
  std::list<Call> calls_;
};

}  // namespace sandfork::guest
