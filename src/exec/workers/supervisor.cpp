#include "exec/workers/supervisor.hpp"

#include <grp.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/types.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <cstring>

#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "base/sys/process.hpp"
#include "base/text/strings.hpp"
#include "exec/workers/account.hpp"
#include "exec/workers/children.hpp"
#include "exec/workers/protocol.hpp"

namespace sandfork::exec {
namespace {

struct Stdio {
  std::array<Fd, 3> inner;
  /// The other ends of the command's streams, which go to the keeper.
  Fd in, out, err;
};

/// The user must own its stdio to open it again as `/dev/stdout`.
void give_to(const Account& account, const Fd& stream) {
  check(::fchown(stream.get(), account.ids.uid, static_cast<gid_t>(-1)), "hand over a stream");
}

Stdio open_pipes(const Account& account, bool open_stdin) {
  Stdio stdio;
  const auto connect = [&](Fd& read, Fd& write) {
    Pipe pipe = make_pipe();
    give_to(account, pipe.read);
    read = std::move(pipe.read);
    write = std::move(pipe.write);
  };
  if (open_stdin) {
    connect(stdio.inner[0], stdio.in);
  } else {
    stdio.inner[0] = duplicate(STDIN_FILENO);  // This is init's stdin, /dev/null.
  }
  connect(stdio.out, stdio.inner[1]);
  connect(stdio.err, stdio.inner[2]);
  return stdio;
}

Stdio open_terminal(const Account& account, WindowSize size) {
  Stdio stdio;
  stdio.out = open_at(AT_FDCWD, "/dev/pts/ptmx", {.flags = O_RDWR | O_NOCTTY});
  const int terminal = stdio.out.get();
  check(::unlockpt(terminal), "unlock a terminal");
  const winsize window{size.rows, size.columns, 0, 0};
  check(::ioctl(terminal, TIOCSWINSZ, &window), "size a terminal");
  const Fd inner =
      own(::ioctl(terminal, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC), "open a terminal");
  give_to(account, inner);
  for (Fd& stream : stdio.inner) stream = duplicate(inner.get());
  return stdio;
}

std::vector<std::string> environment_for(const Execute& request, const Account& account) {
  Env env = request.env;
  env.try_emplace("PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");
  env.try_emplace("HOME", account.home);
  env.try_emplace("HOSTNAME", kHostname);
  if (!account.name.empty()) env.try_emplace("USER", account.name);
  if (request.terminal) env.try_emplace("TERM", "xterm-256color");
  std::vector<std::string> lines;
  lines.reserve(env.size());
  for (const auto& [name, value] : env) lines.push_back(std::string(name).append("=") + value);
  return lines;
}

/// All that the child needs, prepared in advance. It shares our memory, so it must not allocate.
struct SpawnState {
  const Execute& request;
  const Account& account;
  const Stdio& stdio;
  std::vector<char*> argv;
  std::string error_prefix;

  enum class Step : std::uint8_t { none, set_up, enter_cwd, execute };
  volatile Step failed = Step::none;
  volatile int error = 0;
};

[[noreturn]] void give_up(SpawnState& state, SpawnState::Step step) {
  state.error = errno;
  state.failed = step;
  ::_exit(EXIT_FAILURE);
}

[[noreturn]] void become_command(SpawnState& state) {
  const auto require = [&](long result) {
    if (result < 0) give_up(state, SpawnState::Step::set_up);
  };
  require(::setsid());
  int target = 0;
  for (const Fd& stream : state.stdio.inner) require(::dup2(stream.get(), target++));
  if (state.request.terminal) require(::ioctl(STDIN_FILENO, TIOCSCTTY, 0));
  require(::setgroups(state.account.groups.size(), state.account.groups.data()));
  require(::setgid(state.account.ids.gid));
  require(::setuid(state.account.ids.uid));
  if (::chdir(state.request.cwd.c_str()) < 0) give_up(state, SpawnState::Step::enter_cwd);
  sigset_t none;
  ::sigemptyset(&none);
  require(::sigprocmask(SIG_SETMASK, &none, nullptr));

  ::execvp(state.argv[0], state.argv.data());
  state.failed = SpawnState::Step::execute;
  const bool is_missing = errno == ENOENT || errno == ENOTDIR;
  const char* reason = is_missing ? "command not found" : ::strerrordesc_np(errno);
  if (is_missing && std::strchr(state.argv[0], '/') != nullptr &&
      ::access(state.argv[0], F_OK) == 0) {
    reason = "its interpreter or loader is missing";
  }
  for (const char* part : {state.error_prefix.c_str(), reason, "\n"}) {
    if (::write(STDERR_FILENO, part, std::strlen(part)) < 0) break;
  }
  ::_exit(is_missing ? 127 : 126);
}

pid_t spawn(SpawnState& state) {
  // NOLINTBEGIN(*vfork,*Vfork,*unsafe-functions): `posix_spawn` cannot change user.
  const pid_t pid = ::vfork();
  if (pid == 0) become_command(state);
  // NOLINTEND(*vfork,*Vfork,*unsafe-functions)
  return check(pid, "start a process in the sandbox");
}

/// Starts the command as the leader of a new session, and sends `Started` to the keeper. If the
/// program cannot be run, there is still a process: it explains on its stderr, and exits with 126
/// or 127.
pid_t launch_command(const Execute& request, Channel& keeper) {
  const Account account = find_account(request.user);
  const Stdio stdio = request.terminal ? open_terminal(account, *request.terminal)
                                       : open_pipes(account, request.open_stdin);
  // Make the variables our own for a moment, since `execvp` reads PATH from our environment.
  const std::vector<std::string> variables = environment_for(request, account);
  std::vector<char*> pointers = c_strings(variables);
  char** const ours = std::exchange(environ, pointers.data());
  const ScopeGuard restore([&] { environ = ours; });

  SpawnState state{request, account, stdio, c_strings(request.argv),
                   "sandfork: " + printable(request.argv.at(0)) + ": "};
  const pid_t pid = spawn(state);
  if (state.failed == SpawnState::Step::set_up) fail_errno("set up the command", {}, state.error);
  if (state.failed == SpawnState::Step::enter_cwd) {
    throw errno_error("enter the working directory", request.cwd, state.error)
        .with_detail(ErrorDetail::unusable_cwd);
  }

  const Started started{pid, ::getpid(), state.failed == SpawnState::Step::execute};
  if (request.terminal) {
    keeper.send(started, {stdio.out.get()});
  } else if (request.open_stdin) {
    keeper.send(started, {stdio.out.get(), stdio.err.get(), stdio.in.get()});
  } else {
    keeper.send(started, {stdio.out.get(), stdio.err.get()});
  }
  return pid;
}

using namespace std::chrono_literals;

class Supervisor {
 public:
  Supervisor(Channel& keeper, const Execute& request)
      : keeper_(&keeper), command_(launch_command(request, keeper)) {}

  void run() {
    for (;;) {
      read_keeper();
      if (killing_) signal_descendants(SIGKILL);
      std::array fds{pollfd{children_.fd(), POLLIN, 0},
                     pollfd{killing_ ? -1 : keeper_->fd(), POLLIN, 0}};
      wait_for(fds, {.deadline = killing_ ? deadline_after(5ms) : std::nullopt});
      if (fds[1].revents != 0 && !keeper_->fill()) killing_ = true;

      const bool any_left = children_.reap([&](pid_t pid, int status) {
        if (pid == command_ && !WIFSTOPPED(status)) status_ = status;
      });
      // After a kill, the exit is announced only when every process is gone.
      if (status_ && !(killing_ && any_left)) {
        keeper_->queue(Exited{*status_, any_left});
        keeper_->flush();
        status_.reset();
        command_ = 0;
      }
      if (!any_left) return;
    }
  }

 private:
  void read_keeper() {
    while (const auto frame = keeper_->take()) {
      if (frame->is<KillAll>()) {
        killing_ = true;
      } else if (const auto request = frame->as<SignalGroup>(); command_ != 0) {
        ::kill(-command_, request.number);
      }
    }
  }

  Channel* keeper_;
  ChildEvents children_;
  pid_t command_;
  std::optional<int> status_;
  bool killing_ = false;
};

}  // namespace

void supervise(Channel& keeper) {
  check(::prctl(PR_SET_CHILD_SUBREAPER, 1), "become a subreaper");
  Supervisor(keeper, keeper.expect<Execute>()).run();
}

}  // namespace sandfork::exec
