// The guest is our program inside a Docker or hosted sandbox. These are its modes:
// sandfork-guest init                     serve as PID 1, also on stdin and stdout
// sandfork-guest serve UID                serve in the background, for root and that user
// sandfork-guest bridge                   join stdin and stdout to the serving guest
// sandfork-guest call REQUEST FILE MOST   make one round trip
// sandfork-guest dial PORT                join stdin and stdout to a port of the loopback
#include <sys/prctl.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstddef>
#include <string>

#include <sandfork/types.hpp>

#include "base/errors.hpp"
#include "base/net/socket.hpp"
#include "base/sys/atomic_write.hpp"
#include "base/sys/files.hpp"
#include "base/sys/process.hpp"
#include "base/text/strings.hpp"
#include "remote/guest/protocol.hpp"
#include "remote/guest/sockets.hpp"
#include "remote/guest/stream_server.hpp"

namespace sandfork::guest {
namespace {

using namespace std::chrono_literals;

template <std::integral Number>
Number number_in(const std::string& text) {
  const auto number = parse_number<Number>(text);
  if (!number) fail_input(quote(text) + " is not a number");
  return *number;
}

/// Resets the process state that commands inherit, whatever the service started the guest with.
void reset_process_state() {
  reset_signals();
  sigset_t all;
  ::sigfillset(&all);
  check(::sigprocmask(SIG_SETMASK, &all, nullptr), "block signals");
  ::umask(022);
  check(::chdir("/"), "enter", "/");
  check(::prctl(PR_SET_CHILD_SUBREAPER, 1), "become a subreaper");
}

Env own_variables() {
  Env env;
  for (char* const* each = environ; *each != nullptr; ++each) {
    const std::string_view line = *each;
    if (const std::size_t at = line.find('='); at != std::string_view::npos)
      env.emplace(line.substr(0, at), line.substr(at + 1));
  }
  return env;
}

void serve_as_init() {
  reset_process_state();
  StreamServer server(listen_as_guest(), 0);
  server.handler().set_variables(own_variables());
  auto [ours, theirs] = make_socket_pair();
  server.handler().bridge_stdio(std::move(theirs));
  server.add_client(std::move(ours));
  server.run();
}

void serve_in_background(uid_t login) {
  Fd listener = listen_as_guest();
  if (!listener) return;
  check(::daemon(0, 0), "start the guest");
  close_all_but({STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, listener.get()});
  reset_process_state();
  StreamServer(std::move(listener), login).run();
}

void bridge() {
  // PID 1 may have only just started.
  for (const WaitContext wait_context{deadline_after(10s)};; sleep_for(2ms, wait_context)) {
    if (const Fd socket = connect_to_guest()) {
      copy_stdio(socket.get());
      return;
    }
  }
}

void dial(std::uint16_t port) {
  const std::array addresses{IpAddress::loopback(AF_INET), IpAddress::loopback(AF_INET6)};
  copy_stdio(connect_to_any(addresses, port).get());
}

Channel reach_guest() {
  if (Fd socket = connect_to_guest()) return Channel(std::move(socket));
  std::vector<std::string> argv{kPath, "serve", std::to_string(::getuid())};
  if (::getuid() != 0)
    argv.insert(argv.begin(), {find_program("sudo").value_or("/usr/bin/sudo"), "-n"});
  Child::spawn(argv, {.fds = {{STDERR_FILENO, STDERR_FILENO}}}).wait();
  Fd socket = connect_to_guest();
  if (!socket) fail(ErrorCode::unavailable, "the guest did not start");
  return Channel(std::move(socket));
}

std::string take_request(const std::string& request) {
  if (!request.starts_with('/')) return from_hex(request).value_or("");
  const Fd file = open_regular(AT_FDCWD, request);
  check(::unlink(request.c_str()), "delete", request);
  return read_all(file.get(), Channel::kMaxFrame, request);
}

/// Makes a round trip for a service that can only run commands and copy files, and starts the guest
/// if need be. `request` is in hexadecimal, or is the path of a file, which this deletes. An answer
/// that is longer than `most_printed` goes to `answer_file`.
void call(const std::string& request, const std::string& answer_file, std::size_t most_printed) {
  const auto decoded = wire::decode<StreamRequest>(take_request(request));
  ::unlink(answer_file.c_str());
  Channel guest = reach_guest();
  guest.queue(SetVariables{own_variables()});
  guest.send(decoded);
  const std::string answer = wire::encode(guest.expect<StreamReply>());

  std::string line(kAnswerStart);
  if (answer.size() <= most_printed) {
    line += to_hex(answer);
  } else {
    ::umask(077);
    const auto [folder, name] = split_path(answer_file);
    replace_file(open_dir(AT_FDCWD, folder).get(), name, answer);
  }
  write_all(STDOUT_FILENO, line.append(kAnswerEnd) + "\n", "stdout");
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
    fail_input("this program is started by the sandfork library, not by hand");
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
    succeeds(
        [] { write_all(STDERR_FILENO, current_error().what() + std::string("\n"), "stderr"); });
    return EXIT_FAILURE;
  }
}
