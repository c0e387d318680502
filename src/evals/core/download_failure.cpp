#include "evals/core/download_failure.hpp"

#include <re2/re2.h>

#include <algorithm>

#include "base/errors.hpp"
#include "base/text/strings.hpp"

namespace sandfork::evals {
namespace {

bool is_failed_download(std::string_view line) {
  // Each pattern is anchored at the start of a line, since a test's output may quote such words.
  static const RE2 words(
      // pip: its last retry, or a status that it gave up on
      R"(^\s*WARNING: Retrying \(Retry\(total=0,.* after connection broken by )"
      R"(|^\s*(?:ERROR: Could not install packages|Could not fetch URL).*too many (?:429|5\d\d) )"
      R"(|^\s*Could not fetch URL \S+ (?:429|5\d\d|connection error|timed out))"
      R"(|^\s*ERROR: HTTP error (?:429|5\d\d) while getting )"
      // uv
      R"(|^\s*(?:Caused by:|cause:|\S+\xB6) (?:error sending request for url )"
      R"(|HTTP status (?:server error|client error \(429)))"
      // npm
      R"(|^npm (?:ERR!|error) code (?:E429|E5\d\d|EAI_AGAIN|ECONNREFUSED|ECONNRESET|ENOTFOUND)"
      R"(|ETIMEDOUT)\b)"
      // apt
      R"(|^[EW]: Failed to fetch \S+ +(?:429|5\d\d|Connection failed|Could not (?:connect|resolve))"
      R"(|Error reading from server|Temporary failure|Unable to connect))"
      // git
      R"(|^fatal: unable to access '[^']*': (?:Could not resolve|Failed to connect|Recv failure)"
      R"(|The requested URL returned error: (?:429|5\d\d)))",
      RE2::Latin1);
  // A verifier also calls the agent's own server with curl, so the line must name another host.
  static const RE2 curl(
      R"(^curl: \(\d+\) (?:Could not resolve host:|Failed to connect to|.* in connection to) (\S+))",
      RE2::Latin1);
  const re2::StringPiece text(line.data(), line.size());
  if (std::string host; RE2::PartialMatch(text, curl, &host))
    return host.find('.') != std::string::npos && !host.starts_with("127.") && host != "0.0.0.0";
  return RE2::PartialMatch(text, words);
}

bool is_closed_by_policy(const Sandbox& sandbox, std::string_view output) {
  if (!sandbox.capabilities().supports(Capability::network)) return false;
  const SandboxInfo info = sandbox.info();
  if (info.network.mode == NetworkMode::deny_all && info.network.allow.empty() &&
      info.host_ports.empty() && info.secrets.empty())
    return true;
  return std::ranges::any_of(sandbox.network().status().refused, [&](const Refusal& refusal) {
    return !refusal.is_outage && output.find(refusal.host) != std::string_view::npos;
  });
}

}  // namespace

std::string find_failed_download(std::string_view output) {
  // apt carries on after a warning, unless it then lacks a package.
  const bool has_apt_failed = output.find("\nE: ") != std::string_view::npos;
  for (const std::string_view line : split(output, '\n')) {
    if (line.starts_with("W: ") && !has_apt_failed) continue;
    if (is_failed_download(line)) return printable(trimmed(line));
  }
  return "";
}

std::string find_outage(const Sandbox& sandbox, std::string_view output,
                        const std::function<std::string(const Env&)>& run_again) {
  const auto pip_found_nothing = [](std::string_view text) {
    return text.find("(from versions: none)") != std::string_view::npos;
  };
  std::string line = find_failed_download(output);
  if (line.empty() && !pip_found_nothing(output)) return "";
  bool is_closed = false;
  best_effort([&] { is_closed = is_closed_by_policy(sandbox, output); });
  if (is_closed) return "";
  if (!line.empty()) return line;
  // Each `-q` in the command cancels one level of verbosity.
  const std::string verbose = run_again({{"PIP_VERBOSE", "5"}});
  return find_failed_download(verbose);
}

}  // namespace sandfork::evals
