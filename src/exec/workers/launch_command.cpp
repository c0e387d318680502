#include "exec/workers/launch_command.hpp"

#include <grp.h>
#include <sys/ioctl.h>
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

namespace sandfork::exec {
namespace {

struct Stdio {
  std::array<Fd, 3> inner;
  /// The other ends, which go to the keeper.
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
    stdio.inner[0] = duplicate(STDIN_FILENO);  // Init's is /dev/null.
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

/// Everything the child needs, worked out first: it shares our memory, so it must not allocate.
struct Plan {
  const Execute& request;
  const Account& account;
  const Stdio& stdio;
  std::vector<char*> argv;
  std::string complaint;

  enum class Step : std::uint8_t { none, set_up, enter_cwd, execute };
  volatile Step failed = Step::none;
  volatile int error = 0;
};

[[noreturn]] void give_up(Plan& plan, Plan::Step step) {
  plan.error = errno;
  plan.failed = step;
  ::_exit(EXIT_FAILURE);
}

[[noreturn]] void become_command(Plan& plan) {
  const auto require = [&](long result) {
    if (result < 0) give_up(plan, Plan::Step::set_up);
  };
  require(::setsid());
  int target = 0;
  for (const Fd& stream : plan.stdio.inner) require(::dup2(stream.get(), target++));
  if (plan.request.terminal) require(::ioctl(STDIN_FILENO, TIOCSCTTY, 0));
  require(::setgroups(plan.account.groups.size(), plan.account.groups.data()));
  require(::setgid(plan.account.ids.gid));
  require(::setuid(plan.account.ids.uid));
  if (::chdir(plan.request.cwd.c_str()) < 0) give_up(plan, Plan::Step::enter_cwd);
  sigset_t none;
  ::sigemptyset(&none);
  require(::sigprocmask(SIG_SETMASK, &none, nullptr));

  ::execvp(plan.argv[0], plan.argv.data());
  plan.failed = Plan::Step::execute;
  const bool is_missing = errno == ENOENT || errno == ENOTDIR;
  const char* reason = is_missing ? "command not found" : ::strerrordesc_np(errno);
  if (is_missing && std::strchr(plan.argv[0], '/') != nullptr &&
      ::access(plan.argv[0], F_OK) == 0) {
    reason = "its interpreter or loader is missing";
  }
  for (const char* part : {plan.complaint.c_str(), reason, "\n"}) {
    if (::write(STDERR_FILENO, part, std::strlen(part)) < 0) break;
  }
  ::_exit(is_missing ? 127 : 126);
}

pid_t spawn(Plan& plan) {
  // NOLINTBEGIN(*vfork,*Vfork,*unsafe-functions): `posix_spawn` cannot change user.
  const pid_t pid = ::vfork();
  if (pid == 0) become_command(plan);
  // NOLINTEND(*vfork,*Vfork,*unsafe-functions)
  return check(pid, "start a process in the sandbox");
}

}  // namespace

pid_t launch_command(const Execute& request, Channel& keeper) {
  const Account account = find_account(request.user);
  const Stdio stdio = request.terminal ? open_terminal(account, *request.terminal)
                                       : open_pipes(account, request.open_stdin);
  // As our own environment, since that is where `execvp` finds PATH.
  const std::vector<std::string> variables = environment_for(request, account);
  std::vector<char*> pointers = c_strings(variables);
  char** const ours = std::exchange(environ, pointers.data());
  const ScopeGuard restore([&] { environ = ours; });

  Plan plan{request, account, stdio, c_strings(request.argv),
            "sandfork: " + printable(request.argv.at(0)) + ": "};
  const pid_t pid = spawn(plan);
  if (plan.failed == Plan::Step::set_up) fail_errno("set up the command", {}, plan.error);
  if (plan.failed == Plan::Step::enter_cwd) {
    fail_errno("enter the working directory", request.cwd, plan.error);
  }

  const Started started{pid, ::getpid(), plan.failed == Plan::Step::execute};
  if (request.terminal) {
    keeper.send(started, {stdio.out.get()});
  } else if (request.open_stdin) {
    keeper.send(started, {stdio.out.get(), stdio.err.get(), stdio.in.get()});
  } else {
    keeper.send(started, {stdio.out.get(), stdio.err.get()});
  }
  return pid;
}

}  // namespace sandfork::exec
