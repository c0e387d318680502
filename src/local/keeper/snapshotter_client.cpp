#include "local/keeper/snapshotter_client.hpp"

#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <utility>

#include "base/errors.hpp"
#include "base/sys/file_stamp.hpp"
#include "base/sys/process.hpp"
#include "local/common/isolation/launch.hpp"
#include "local/common/isolation/user_namespace.hpp"
#include "local/common/store/protocol.hpp"

namespace sandfork::keeper {
namespace {

/// A pass that takes longer than this goes on while the sandbox runs. Later passes get 5 ms more.
/// It is more than one tick of the kernel's clock, so that a write after such a freeze gets a later
/// ctime than any before it.
Clock::duration longest_first_freeze() {
  timespec tick{};
  check(::clock_getres(CLOCK_REALTIME_COARSE, &tick), "read the clock");
  return std::max<Clock::duration>(5ms, std::chrono::nanoseconds(tick.tv_nsec) + 1ms);
}

constexpr auto kUnchanged = static_cast<uid_t>(-1);

[[noreturn]] void become_snapshotter(const store::Store& store, const snapshotter::Source& source,
                                     int folder, Channel keeper) noexcept {
  try {
    close_all_but({STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, store.fd(), source.upper, folder,
                   keeper.fd()});
    reset_signals();
    std::signal(SIGPIPE, SIG_IGN);
    ::prctl(PR_SET_NAME, "sandfork-snap");
    // Threads that have the keeper's real user id would count against the sandbox's process limit.
    check(::setresuid(isolation::kSandboxRoot.uid, kUnchanged, kUnchanged), "start a snapshot");
    check(::prctl(PR_SET_PDEATHSIG, SIGKILL), "start a snapshot");
    snapshotter::serve(store, source, keeper);
  } catch (...) {
    report_current_error(keeper);
  }
  ::_exit(EXIT_SUCCESS);
}

}  // namespace

SnapshotterClient::SnapshotterClient(const store::Store& store, const snapshotter::Source& source,
                                     int folder) {
  auto [ours, theirs] = make_socket_pair();
  const pid_t pid = check(::fork(), "start a snapshot");
  if (pid == 0) become_snapshotter(store, source, folder, Channel(std::move(theirs)));
  process_ = open_process(pid);
  channel_ = Channel(std::move(ours));
}

SnapshotterClient::~SnapshotterClient() {
  if (!process_) return;
  // The kernel takes several milliseconds to remove the watches, so this waits only if it must.
  best_effort(
      [&] { has_draft_ ? isolation::kill_and_wait(process_) : signal_process(process_, SIGKILL); });
}

bool SnapshotterClient::make_pass(snapshotter::OpenFiles open_files, int root) {
  const bool is_last = !is_catching_up_;
  const Clock::duration limit = longest_first_freeze() + (has_draft_ ? 5ms : 0ms);
  is_copying_ = has_draft_ = true;
  channel_.send(snapshotter::StartPass{std::move(open_files), previous_thaw_, is_last}, {root});
  const Deadline deadline = is_last ? Deadline() : Clock::now() + limit;
  const ScopeGuard note_time([this] { previous_thaw_ = file_clock(); });
  while (is_copying_ && wait_for(fd(), POLLIN, {.deadline = deadline})) read_messages();
  return !is_copying_;
}

void SnapshotterClient::read_messages() {
  const bool is_open = channel_.fill();
  while (const auto frame = channel_.take()) {
    if (is_cancelling_) {
      if (frame->is<Done>()) forget_draft();
    } else if (frame->is<store::ProgressReport>()) {
      progress_ = frame->as<store::ProgressReport>().text;
    } else {
      is_catching_up_ = frame->as<snapshotter::PassDone>().is_catching_up;
      is_copying_ = false;
    }
  }
  if (!is_open) throw Hangup();
}

snapshotter::Committed SnapshotterClient::commit() {
  channel_.send(snapshotter::Commit{});
  Frame answer = channel_.receive();
  while (answer.is<store::ProgressReport>()) answer = channel_.receive();
  auto committed = answer.as<snapshotter::Committed>();
  forget_draft();
  return committed;
}

void SnapshotterClient::cancel() {
  if (!has_draft_ || std::exchange(is_cancelling_, true)) return;
  is_copying_ = true;
  channel_.send(snapshotter::Cancel{});
}

void SnapshotterClient::forget_draft() {
  is_copying_ = has_draft_ = is_cancelling_ = false;
  is_catching_up_ = true;
  progress_.clear();
}

}  // namespace sandfork::keeper
