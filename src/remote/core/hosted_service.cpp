#include "remote/core/hosted_service.hpp"

#include <sys/utsname.h>

#include "base/errors.hpp"
#include "base/text/strings.hpp"
#include "remote/core/guest_line.hpp"

namespace sandfork::remote {
namespace {

/// For all of a command line or a file that is not the input or output of an exchange.
constexpr std::size_t kOverhead = 1024;

constexpr int kNoGuest = 127;
constexpr int kOtherArchitecture = 90;
constexpr int kNotRoot = 91;

std::string own_architecture() {
  utsname names{};
  ::uname(&names);
  return names.machine;
}

std::optional<std::string_view> answer_in(std::string_view output) {
  const std::size_t start = output.find(guest::kAnswerStart);
  const std::size_t end = output.find(guest::kAnswerEnd, start);
  if (end == std::string_view::npos) return std::nullopt;
  return output.substr(0, end).substr(start + guest::kAnswerStart.size());
}

}  // namespace

Pace HostedService::pace() const {
  return {traits_.largest_file - kOverhead, std::chrono::milliseconds(50)};
}

guest::Exchanged HostedService::exchange(const std::string& native, const guest::Exchange& exchange,
                                         const WaitContext& wait_context) {
  const std::string stem = traits_.scratch + "/.sandfork-" + exchange.conversation;
  Executed done = call_guest(native, exchange, stem, wait_context);
  if (done.status == kNoGuest) {
    install_guest(native, stem, wait_context);
    done = call_guest(native, exchange, stem, wait_context);
  }
  const auto printed = answer_in(done.output);
  if (!printed) {
    fail(ErrorCode::unavailable,
         "sandfork's program in the sandbox gave no answer, and exited with " +
             std::to_string(done.status) + ": " + api().masked(done.output));
  }
  const std::string answer = printed->empty() ? get_file(native, stem + ".answer", wait_context)
                                              : from_hex(*printed).value_or("");
  try {
    return wire::decode<guest::Exchanged>(answer);
  } catch (const Error&) {
    fail(ErrorCode::unavailable, "an answer from the sandbox was cut or garbled on its way");
  }
}

HostedService::Executed HostedService::call_guest(const std::string& native,
                                                  const guest::Exchange& exchange,
                                                  const std::string& stem,
                                                  const WaitContext& wait_context) {
  std::string request = wire::encode(exchange);
  if ((2 * request.size()) + kOverhead <= traits_.longest_command) {
    request = to_hex(request);
  } else {
    // Named by its content, since the file of an earlier exchange may still arrive.
    const std::string path = stem + "." + std::to_string(std::hash<std::string>()(request));
    put_file(native, path, request, wait_context);
    request = path;
  }
  const std::size_t most_printed = (traits_.longest_output - kOverhead) / 2;
  return execute(native,
                 std::string(guest::kPath) + " call " + request + " " + stem + ".answer " +
                     std::to_string(most_printed),
                 wait_context);
}

void HostedService::install_guest(const std::string& native, const std::string& stem,
                                  const WaitContext& wait_context) {
  const std::string program = guest_program();
  std::string pieces;
  for (std::size_t at = 0; at < program.size(); at += traits_.largest_file) {
    const std::string path = stem + ".guest" + std::to_string(at);
    put_file(native, path, std::string_view(program).substr(at, traits_.largest_file),
             wait_context);
    pieces += " " + path;
  }
  const std::string draft = std::string(guest::kPath) + ".$$";
  const std::string as_root = std::string("mkdir -p -m 755 ") + guest::kFolder + " && cat" +
                              pieces + " >" + draft + " && chmod 755 " + draft + " && mv " + draft +
                              " " + guest::kPath + " && rm -f " + stem + ".*";
  const Executed done = execute(
      native,
      "[ $(uname -m) = " + own_architecture() + " ] || exit " + std::to_string(kOtherArchitecture) +
          "; sudo=; [ $(id -u) = 0 ] || sudo='sudo -n'; $sudo true || exit " +
          std::to_string(kNotRoot) + "; $sudo sh -c '" + as_root + "'",
      wait_context);
  if (done.status == kOtherArchitecture)
    fail(ErrorCode::unsupported,
         "the sandbox is not " + own_architecture() + ", as this machine is");
  if (done.status == kNotRoot)
    fail(ErrorCode::unsupported, "the image's user must be root, or have sudo without a password");
  if (done.status != 0) {
    fail(ErrorCode::unavailable,
         "cannot install sandfork's program in the sandbox: " + api().masked(done.output));
  }
}

}  // namespace sandfork::remote
