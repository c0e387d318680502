#include "local/common/isolation/user_namespace.hpp"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>

#include "base/errors.hpp"
#include "base/ipc/channel.hpp"
#include "base/sys/process.hpp"
#include "base/text/strings.hpp"

namespace sandfork::isolation {
namespace {

std::uint32_t first_id(const std::string& path, const std::string& user_name) {
  if (const auto first = callers_first_subordinate_id(path, user_name)) return *first;
  fail(ErrorCode::unsupported, path + " gives " + quote(user_name) +
                                   " no range of 65536 ids; run: " + id_range_fix(user_name));
}

/// Returns the six words of a `uid_map` that maps 0 to the caller and the rest to its range.
std::vector<std::string> map_words(std::uint32_t caller, std::uint32_t first) {
  return {"0", std::to_string(caller), "1", "1", std::to_string(first), std::to_string(kIdCount)};
}

void write_map(const std::string& path, std::span<const std::string> words) {
  write_setting(path, join(words.first(3), " ") + "\n" + join(words.last(3), " "));
}

Child start_mapper(const std::string& name, pid_t pid, const std::vector<std::string>& words,
                   const Fd& errors) {
  const auto program = find_program(name);
  if (!program) {
    fail(ErrorCode::unsupported, name + " is not installed; run: sudo apt-get install uidmap");
  }
  std::vector<std::string> argv{*program, std::to_string(pid)};
  argv.insert(argv.end(), words.begin(), words.end());
  return Child::spawn(argv, {.fds = {{STDERR_FILENO, errors.get()}}});
}

void map_ids(pid_t pid, const IdRange& range) {
  const auto uids = map_words(::geteuid(), range.first_uid);
  const auto gids = map_words(::getegid(), range.first_gid);
  if (::geteuid() == 0) {
    write_map("/proc/" + std::to_string(pid) + "/uid_map", uids);
    write_map("/proc/" + std::to_string(pid) + "/gid_map", gids);
    return;
  }
  Pipe errors = make_pipe();
  Child users = start_mapper("newuidmap", pid, uids, errors.write);
  Child groups = start_mapper("newgidmap", pid, gids, errors.write);
  errors.write.reset();
  const std::string said = read_all(errors.read.get(), kChunkSize, "newuidmap's output");
  if (users.wait() != 0 || groups.wait() != 0) {
    fail(ErrorCode::unsupported, printable(split(said, '\n')[0]));
  }
}

}  // namespace

IdRange callers_id_range(const std::string& user_name) {
  return {first_id("/etc/subuid", user_name), first_id("/etc/subgid", user_name)};
}

std::string id_range_fix(const std::string& user_name) {
  std::uint64_t first = 100000;
  for (const char* path : {"/etc/subuid", "/etc/subgid"})
    first = std::max(first, end_of_subordinate_ranges(path));
  const std::string range = std::to_string(first) + "-" + std::to_string(first + kIdCount - 1);
  return "sudo usermod --add-subuids " + range + " --add-subgids " + range + " " +
         printable(user_name);
}

void continue_in_outer_namespace(const IdRange& range, const std::function<void()>& meanwhile) {
  Pipe mapped = make_pipe();
  try {
    const pid_t pid = fork_with(CLONE_NEWUSER, "make a user namespace");
    if (pid != 0) {
      map_ids(pid, range);
      write_all(mapped.write.get(), "!", "a pipe");
      ::_exit(EXIT_SUCCESS);
    }
  } catch (const Error& error) {
    fail(ErrorCode::unsupported, std::string(error.what()) + "; `sandfork doctor` shows the fix");
  }
  mapped.write.reset();
  if (meanwhile) meanwhile();
  std::array<char, 1> byte{};
  // If the parent failed to map the ids, it reports that itself.
  if (read_some(mapped.read.get(), byte, "a pipe") == 0) ::_exit(EXIT_FAILURE);
}

void run_in_outer_namespace(const IdRange& range, const std::function<void()>& action,
                            unsigned long namespaces) {
  auto [ours, theirs] = make_socket_pair();
  const pid_t pid = fork_with(CLONE_NEWUSER | namespaces, "make a user namespace");
  Channel other(std::move(pid == 0 ? theirs : ours));
  (pid == 0 ? ours : theirs).reset();
  if (pid == 0) {
    try {
      check(::prctl(PR_SET_PDEATHSIG, SIGKILL), "tie a process to its parent");
      other.expect<Done>();
      action();
      other.send(Done{});
    } catch (...) {
      report_current_error(other);
    }
    ::_exit(EXIT_SUCCESS);
  }
  const ScopeGuard reap([&] {
    other = {};
    ::waitpid(pid, nullptr, 0);
  });
  map_ids(pid, range);
  other.send(Done{});
  other.expect<Done>();
}

}  // namespace sandfork::isolation
