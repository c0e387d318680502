#include <unistd.h>

#include <filesystem>

#include "apps/cli/commands.hpp"
#include "apps/cli/output.hpp"
#include "apps/cli/providers.hpp"
#include "base/errors.hpp"
#include "base/sys/files.hpp"

namespace sandfork::cli {
namespace {

struct Location {
  /// Empty for the host.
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

/// As with `cp -r`: into a directory under the source's name, or its content only for `DIR/.`.
std::string destination(const std::string& from, const std::string& to, bool to_is_directory) {
  if (!to_is_directory && !to.ends_with('/')) return to;
  const std::string name = split_path(from).leaf;
  return to + "/" + (is_plain_name(name) ? name : ".");
}

int copy(const Arguments& arguments) {
  const Location from = parse_location(arguments.get("FROM"));
  const Location to = parse_location(arguments.get("TO"));
  if (from.sandbox.empty() == to.sandbox.empty()) {
    fail(ErrorCode::invalid_input, "exactly one side of cp must be in a sandbox, as ID:PATH");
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

}  // namespace

CommandSpecs copy_commands() {
  return {{"cp",
           "Copy a file or tree into or out of a sandbox",
           {positional("FROM", "PATH, ID:PATH, or - for stdin"),
            positional("TO", "ID:PATH, PATH, or - for stdout")},
           copy}};
}

}  // namespace sandfork::cli
