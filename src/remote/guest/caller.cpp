#include "remote/guest/caller.hpp"

#include <unistd.h>

#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "base/sys/process.hpp"
#include "base/sys/replacement.hpp"
#include "base/text/strings.hpp"
#include "remote/guest/door.hpp"
#include "remote/guest/protocol.hpp"

namespace sandfork::guest {
namespace {

Channel reach_guest() {
  if (Fd socket = knock()) return Channel(std::move(socket));
  std::vector<std::string> argv{kPath, "serve", std::to_string(::getuid())};
  if (::getuid() != 0)
    argv.insert(argv.begin(), {find_program("sudo").value_or("/usr/bin/sudo"), "-n"});
  Child::spawn(argv, {.fds = {{STDERR_FILENO, STDERR_FILENO}}}).wait();
  Fd socket = knock();
  if (!socket) fail(ErrorCode::unavailable, "the guest did not start");
  return Channel(std::move(socket));
}

std::string take_request(const std::string& request) {
  if (!request.starts_with('/')) return from_hex(request).value_or("");
  const Fd file = open_regular(AT_FDCWD, request);
  check(::unlink(request.c_str()), "delete", request);
  return read_all(file.get(), Channel::kMaxFrame, request);
}

}  // namespace

Env own_variables() {
  Env env;
  for (char* const* each = environ; *each != nullptr; ++each) {
    const std::string_view line = *each;
    if (const std::size_t at = line.find('='); at != std::string_view::npos)
      env.emplace(line.substr(0, at), line.substr(at + 1));
  }
  return env;
}

void call(const std::string& request, const std::string& answer_file, std::size_t most_printed) {
  const auto exchange = wire::decode<Exchange>(take_request(request));
  ::unlink(answer_file.c_str());
  Channel guest = reach_guest();
  guest.queue(Login{own_variables()});
  guest.send(exchange);
  const std::string answer = wire::encode(guest.expect<Exchanged>());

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

}  // namespace sandfork::guest
