#include "remote/core/hosted_service.hpp"

#include <sys/utsname.h>

#include "api/values/destination.hpp"
#include "base/errors.hpp"
#include "base/text/strings.hpp"
#include "remote/core/guest_connection.hpp"

namespace sandfork::remote {
namespace {

/// The room in a command line or a file for everything but the stream's own bytes.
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

void HostedService::fail_to_enforce(const std::string& what) const {
  fail(ErrorCode::unsupported, api_.name() + " cannot enforce " + what);
}

void HostedService::require_plain_entry(const std::string& entry) const {
  if (const NetworkRule rule = NetworkRule::parse(entry);
      rule.port || rule.kind == NetworkRule::Kind::anything)
    fail_to_enforce(quote(entry) + ": it takes no port, and no `*` alone");
}

Batching HostedService::batching() const {
  return {traits_.largest_file - kOverhead, std::chrono::milliseconds(50)};
}

guest::StreamReply HostedService::round_trip(const std::string& remote_id,
                                             const guest::StreamRequest& request,
                                             const WaitContext& wait) {
  const std::string stem = traits_.scratch + "/.sandfork-" + request.stream_id;
  ShellResult done = call_guest(remote_id, request, stem, wait);
  if (done.status == kNoGuest) {
    install_guest(remote_id, stem, wait);
    done = call_guest(remote_id, request, stem, wait);
  }
  const auto printed = answer_in(done.output);
  if (!printed) {
    fail(ErrorCode::unavailable,
         "sandfork's program in the sandbox gave no answer, and exited with " +
             std::to_string(done.status) + ": " + api().masked(done.output));
  }
  const std::string answer = printed->empty() ? get_file(remote_id, stem + ".answer", wait)
                                              : from_hex(*printed).value_or("");
  try {
    return wire::decode<guest::StreamReply>(answer);
  } catch (const Error&) {
    fail(ErrorCode::unavailable, "a reply from the sandbox arrived incomplete or damaged");
  }
}

HostedService::ShellResult HostedService::call_guest(const std::string& remote_id,
                                                     const guest::StreamRequest& request,
                                                     const std::string& stem,
                                                     const WaitContext& wait) {
  std::string argument = wire::encode(request);
  if ((2 * argument.size()) + kOverhead <= traits_.longest_command) {
    argument = to_hex(argument);
  } else {
    // The file is named by its content, since the file of an earlier request may still arrive.
    const std::string path = stem + "." + std::to_string(std::hash<std::string>()(argument));
    put_file(remote_id, path, argument, wait);
    argument = path;
  }
  const std::size_t most_printed = (traits_.longest_output - kOverhead) / 2;
  return execute(remote_id,
                 std::string(guest::kPath) + " call " + argument + " " + stem + ".answer " +
                     std::to_string(most_printed),
                 wait);
}

void HostedService::install_guest(const std::string& remote_id, const std::string& stem,
                                  const WaitContext& wait) {
  const std::string program = guest_program();
  std::string pieces;
  for (std::size_t at = 0; at < program.size(); at += traits_.largest_file) {
    const std::string path = stem + ".guest" + std::to_string(at);
    put_file(remote_id, path, std::string_view(program).substr(at, traits_.largest_file), wait);
    pieces += " " + path;
  }
  const std::string draft = std::string(guest::kPath) + ".$$";
  const std::string as_root = std::string("mkdir -p -m 755 ") + guest::kFolder + " && cat" +
                              pieces + " >" + draft + " && chmod 755 " + draft + " && mv " + draft +
                              " " + guest::kPath + " && rm -f " + stem + ".*";
  const ShellResult done = execute(
      remote_id,
      "[ $(uname -m) = " + own_architecture() + " ] || exit " + std::to_string(kOtherArchitecture) +
          "; sudo=; [ $(id -u) = 0 ] || sudo='sudo -n'; $sudo true || exit " +
          std::to_string(kNotRoot) + "; $sudo sh -c '" + as_root + "'",
      wait);
  if (done.status == kOtherArchitecture)
    fail(ErrorCode::unsupported, "the sandbox is not " + own_architecture() +
                                     " like this machine; choose an image for that architecture");
  if (done.status == kNotRoot)
    fail(ErrorCode::unsupported, "the image's user must be root, or have sudo without a password");
  if (done.status != 0) {
    fail(ErrorCode::unavailable,
         "cannot install sandfork's program in the sandbox: " + api().masked(done.output));
  }
}

}  // namespace sandfork::remote
