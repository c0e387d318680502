// sandfork-guest init                     serve as PID 1, also on stdin and stdout
// sandfork-guest serve UID                serve in the background, for root and that user
// sandfork-guest bridge                   join stdin and stdout to the one that serves
// sandfork-guest call REQUEST FILE MOST   make one exchange
// sandfork-guest dial PORT                join stdin and stdout to a port of the loopback
#include <sys/prctl.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/errors.hpp"
#include "base/net/socket.hpp"
#include "base/sys/files.hpp"
#include "base/sys/process.hpp"
#include "base/text/strings.hpp"
#include "remote/guest/caller.hpp"
#include "remote/guest/door.hpp"
#include "remote/guest/pump.hpp"
#include "remote/guest/server.hpp"

namespace sandfork::guest {
namespace {

using namespace std::chrono_literals;

template <std::integral Number>
Number number_in(const std::string& text) {
  const auto number = parse_number<Number>(text);
  if (!number) fail(ErrorCode::invalid_input, quote(text) + " is not a number");
  return *number;
}

/// Commands inherit much of this, whatever the service started us with.
void settle() {
  reset_signals();
  sigset_t all;
  ::sigfillset(&all);
  check(::sigprocmask(SIG_SETMASK, &all, nullptr), "block signals");
  ::umask(022);
  check(::chdir("/"), "enter", "/");
  check(::prctl(PR_SET_CHILD_SUBREAPER, 1), "become a subreaper");
}

void serve_as_init() {
  settle();
  Server server(open_door(), 0);
  server.machine().set_variables(own_variables());
  auto [ours, theirs] = make_socket_pair();
  server.machine().bridge_standard_streams(std::move(theirs));
  server.add_client(std::move(ours));
  server.run();
}

void serve_in_background(uid_t login) {
  Fd door = open_door();
  if (!door) return;
  check(::daemon(0, 0), "start the guest");
  close_all_but({STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, door.get()});
  settle();
  Server(std::move(door), login).run();
}

void bridge() {
  // PID 1 may have only just started.
  for (const WaitContext wait_context{deadline_after(10s)};; sleep_for(2ms, wait_context)) {
    if (const Fd socket = knock()) {
      pump_standard_streams(socket.get());
      return;
    }
  }
}

void dial(std::uint16_t port) {
  const std::array addresses{IpAddress::loopback(AF_INET), IpAddress::loopback(AF_INET6)};
  pump_standard_streams(connect_to_any(addresses, port).get());
}

void run(const std::vector<std::string>& words) {
  const auto is = [&](std::string_view mode, std::size_t arguments) {
    return words.size() == arguments + 1 && words[0] == mode;
  };
  if (is("init", 0)) {
    serve_as_init();
  } else if (is("serve", 1)) {
    serve_in_background(number_in<uid_t>(words[1]));
  } else if (is("bridge", 0)) {
    bridge();
  } else if (is("call", 3)) {
    call(words[1], words[2], number_in<std::size_t>(words[3]));
  } else if (is("dial", 1)) {
    dial(number_in<std::uint16_t>(words[1]));
  } else {
    fail(ErrorCode::invalid_input, "this program is started by the sandfork library, not by hand");
  }
}

}  // namespace
}  // namespace sandfork::guest

int main(int argc, char** argv) {
  using namespace sandfork;
  try {
    guest::run({argv + 1, argv + argc});
    return EXIT_SUCCESS;
  } catch (...) {
    best_effort(
        [] { write_all(STDERR_FILENO, current_error().what() + std::string("\n"), "stderr"); });
    return EXIT_FAILURE;
  }
}
