// Finds mistakes in users' shell commands and scripts without running them.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include <sandfork/error.hpp>

namespace sandfork::environments {

/// A mistake in what the user wrote that shows only while preparing. Unlike any other failure to
/// prepare, it makes `eval` refuse the whole run.
class Mistake : public Error {
 public:
  explicit Mistake(const std::string& message) : Error(ErrorCode::invalid_input, message) {}
};

struct SimpleCommand {
  /// The program and its arguments, without quotes, redirections and wrappers such as `sudo`. A
  /// word is empty if only running the script would tell its value.
  std::vector<std::string> words{};
  /// Whether it stands beside a `||`, so that the script expects that it may fail or not run.
  bool is_optional = false;
  bool sets_path = false;
};

/// Returns a script's commands in order, up to the first construct that is more than a list or a
/// pipeline, such as `if` or a here-document.
std::vector<SimpleCommand> simple_commands(std::string_view script);

// A shell reads the CR of a Windows line end as part of the last word, so `set -e` fails and the
// script carries on to report success. The functions below throw a `Mistake` for such a script.

/// Looks at every script in and below the folder, except those in a folder named `fixtures`.
void require_unix_scripts_in(const std::filesystem::path& folder);
/// Looks at the scripts that these commands run, if they start in a copy of `folder`.
void require_unix_scripts_for(const std::vector<std::string>& commands,
                              const std::filesystem::path& folder);

}  // namespace sandfork::environments
