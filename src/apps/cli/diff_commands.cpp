#include <unistd.h>

#include <array>

#include "api/values/validate.hpp"
#include "apps/cli/commands.hpp"
#include "apps/cli/json.hpp"
#include "apps/cli/output.hpp"
#include "apps/cli/providers.hpp"
#include "base/errors.hpp"
#include "base/text/strings.hpp"

namespace sandfork::cli {
namespace {

std::vector<Change> find_changes(const Arguments& arguments) {
  const std::string& first = arguments.get("ID");
  const auto second = arguments.find("SNAPSHOT");
  DiffOptions options{.patch = arguments.has("--patch"),
                      .paths = arguments.command,
                      // A person has no use for a binary file's data, but `git apply` needs it.
                      .binary = !arguments.has("--json") && ::isatty(STDOUT_FILENO) == 0};
  const auto subject = find_sandbox_or_snapshot(first);
  if (const auto* sandbox = std::get_if<Sandbox>(&subject)) {
    for (std::string& path : options.paths) path = absolute_path(sandbox->cwd(), path);
    options.since = second;
    return sandbox->diff(options);
  }
  for (const std::string& path : options.paths) {
    if (!path.starts_with('/'))
      fail(ErrorCode::invalid_input,
           "a path in a snapshot must be absolute, unlike " + quote(path));
  }
  // From the first to the second, as with diff(1).
  if (second) options.since = first;
  return provider_of(first).diff(second.value_or(first), options);
}

std::string describe_change(const Change& change) {
  constexpr std::array kLetters{"A ", "M ", "D "};
  return kLetters.at(static_cast<std::size_t>(change.kind)) + printable(change.path) +
         (change.type == FileType::directory ? "/\n" : "\n");
}

int diff(const Arguments& arguments) {
  const std::vector<Change> changes = find_changes(arguments);
  if (arguments.has("--json")) {
    print_json(changes);
    return 0;
  }
  std::string text;
  for (const Change& change : changes)
    text += arguments.has("--patch") ? for_stdout(change.patch) : describe_change(change);
  print(text);
  return 0;
}

}  // namespace

CommandSpecs diff_commands() {
  using enum Parameter::Count;
  return {
      {"diff",
       "List the files that were added (A), modified (M) or deleted (D); paths after -- limit it",
       {positional(
            "ID",
            "A sandbox or snapshot. Alone: what changed since it, or its source, was created"),
        positional("SNAPSHOT",
                   "After a sandbox: since this. After a snapshot: from that one to this",
                   optional),
        {"--patch", "", "Print a patch in git's format", optional, "-p"},
        json_flag()},
       diff,
       CommandSpec::Kind::takes_words}};
}

}  // namespace sandfork::cli
