#include "apps/cli/heavy/transcript.hpp"

#include <fmt/format.h>

#include "apps/cli/output.hpp"
#include "base/json/json.hpp"
#include "base/text/strings.hpp"

namespace sandfork::cli {
namespace {

/// The record has all of it.
std::string excerpt(const std::string& prefix, std::string_view text) {
  constexpr std::size_t kLines = 6;
  constexpr std::size_t kWidth = 200;
  if (trimmed(text).empty()) return "";
  const auto lines = split(trimmed(text), '\n');
  std::string shown;
  for (std::size_t i = 0; i < std::min(lines.size(), kLines); ++i)
    shown += (i == 0 ? prefix : std::string(prefix.size(), ' ')) +
             printable_lines(lines[i].substr(0, kWidth)) +
             (lines[i].size() > kWidth ? "...\n" : "\n");
  if (lines.size() > kLines)
    shown += fmt::format("{:{}}({} more lines)\n", "", prefix.size(), lines.size() - kLines);
  return shown;
}

std::string gist_of(const JsonText& input) {
  const auto json = Json::parse(input);
  for (const char* key : {"command", "file_path", "path", "pattern", "query", "url"}) {
    if (json[key].is_text()) return json[key].text();
  }
  return input;
}

}  // namespace

std::string describe(const Event& event) {
  using enum Event::Type;
  switch (event.type) {
    case message:
      return event.role == Event::Role::user ? excerpt("> ", event.text)
                                             : printable_lines(event.text) + "\n";
    case thinking: return excerpt("(thinking) ", event.text);
    case operation_started: return excerpt("* ", event.name + ": " + gist_of(event.input));
    case operation_finished:
      return excerpt("    ", event.text) +
             (event.outcome == Event::Outcome::completed
                  ? ""
                  : fmt::format("    ({})\n", to_string(event.outcome)));
    case skill_loaded: return excerpt("* ", "skill.loaded: " + event.name);
    case input_requested:
      return excerpt("? ",
                     event.text + " " + gist_of(event.input) +
                         (event.options.empty() ? "" : "\n[" + join(event.options, " | ") + "]"));
    case context_injected: return excerpt("(hook) ", event.text);
    case compaction: return "(the history was shortened)\n";
    case error: return excerpt("! ", event.text);
  }
  return "";
}

std::string describe_usage(const TokenUsage& usage, bool is_scripted) {
  return fmt::format("{} tokens{}{}", usage.total_tokens(),
                     usage.cost_usd ? fmt::format(", ${:.4f}", *usage.cost_usd) : "",
                     is_scripted ? ", scripted" : "");
}

}  // namespace sandfork::cli
