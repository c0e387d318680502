// The commands that work with a sandbox's files: `cp` and `diff`.
#include <unistd.h>

#include <array>
#include <filesystem>

#include "api/values/validate.hpp"
#include "apps/cli/commands.hpp"
#include "apps/cli/json.hpp"
#include "apps/cli/output.hpp"
#include "apps/cli/providers.hpp"
#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "base/text/strings.hpp"

namespace sandfork::cli {
namespace {

struct Location {
  /// The sandbox's id or name. It is empty for a path on the host.
  std::string sandbox;
  std::string path;
};

/// As with scp, a colon counts only before any slash, so `./a:b` is on the host.
Location parse_location(const std::string& text) {
  const std::size_t colon = text.find(':');
  if (colon == 0 || colon == std::string::npos || text.find('/') < colon) return {"", text};
  const std::string path = text.substr(colon + 1);
  return {text.substr(0, colon), path.empty() ? "." : path};
}

/// Follows `cp -r`: the source goes into an existing directory, and `DIR/.` copies only the
/// content.
std::string destination(const std::string& from, const std::string& to, bool to_is_directory) {
  if (!to_is_directory && !to.ends_with('/')) return to;
  const std::string name = split_path(from).leaf;
  return to + "/" + (is_plain_name(name) ? name : ".");
}

bool copies_remotely(const Arguments& arguments) {
  return needs_remote_provider(parse_location(arguments.get("FROM")).sandbox) ||
         needs_remote_provider(parse_location(arguments.get("TO")).sandbox);
}

int copy(const Arguments& arguments) {
  const Location from = parse_location(arguments.get("FROM"));
  const Location to = parse_location(arguments.get("TO"));
  if (from.sandbox.empty() == to.sandbox.empty()) {
    fail_input("exactly one side of cp must be in a sandbox, as ID:PATH");
  }
  if (arguments.get("FROM") == "-") {
    connect(to.sandbox).files().write(to.path, [](std::span<char> buffer) {
      return read_some(STDIN_FILENO, buffer, "stdin");
    });
  } else if (arguments.get("TO") == "-") {
    connect(from.sandbox).files().read(from.path, print);
  } else if (from.sandbox.empty()) {
    const Files files = connect(to.sandbox).files();
    files.upload(from.path, destination(from.path, to.path, files.exists(to.path + "/")));
  } else {
    std::error_code missing;
    const bool is_directory = std::filesystem::is_directory(to.path, missing);
    connect(from.sandbox)
        .files()
        .download(from.path, destination(from.path, to.path, is_directory));
  }
  return 0;
}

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
      fail_input("a path in a snapshot must be absolute, unlike " + quote(path));
  }
  // The diff leads from the first snapshot to the second, as with diff(1).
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

CommandSpecs file_commands() {
  using enum Parameter::Count;
  return {
      {"cp",
       "Copy a file or folder into or out of a sandbox",
       {positional("FROM", "PATH, ID:PATH, or - for stdin"),
        positional("TO", "ID:PATH, PATH, or - for stdout")},
       copy,
       CommandSpec::Kind::plain,
       copies_remotely},
      {"diff",
       "List the files that were added (A), modified (M) or deleted (D); paths after -- filter it",
       {positional(
            "ID",
            "A sandbox or snapshot. By default, show the changes since the sandbox was created"),
        positional("SNAPSHOT",
                   "Compare this snapshot with the sandbox ID, or the snapshot ID with this one",
                   optional),
        {"--patch", "", "Print a patch in git's format", optional, "-p"},
        json_flag()},
       diff,
       CommandSpec::Kind::takes_words}};
}

}  // namespace sandfork::cli
