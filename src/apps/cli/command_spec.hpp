// Describes a command as data. Parsing, help, completion and the manual page all derive from it.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <sandfork/error.hpp>

namespace sandfork::cli {

inline constexpr int kFailed = 1;
inline constexpr int kMisused = 2;

inline int status_for(const Error& error) {
  return error.code() == ErrorCode::invalid_input ? kMisused : kFailed;
}

/// A parameter is an option if its name starts with `-`, and otherwise a positional argument.
struct Parameter {
  enum class Count : std::uint8_t { optional, required, any, at_least_one };

  std::string name;
  /// The word that help shows for an option's value, such as `DIR`. It is empty for a flag.
  std::string value{};
  std::string help{};
  Count count = Count::optional;
  std::string short_name{};

  bool is_option() const { return name.starts_with('-'); }
  /// Returns the word that stands for the value in help, such as `ID`.
  const std::string& placeholder() const { return is_option() ? value : name; }
};

using Parameters = std::vector<Parameter>;

/// The values that the user typed, by parameter name.
struct Arguments {
  std::map<std::string, std::vector<std::string>> given;
  /// The words after `--`.
  std::vector<std::string> command;

  bool has(const std::string& name) const { return !all(name).empty(); }
  const std::vector<std::string>& all(const std::string& name) const { return given.at(name); }
  /// Returns the value of an optional parameter, or the empty string.
  std::string text(const std::string& name) const { return find(name).value_or(""); }
  /// Returns the value of a required parameter.
  const std::string& get(const std::string& name) const { return all(name).at(0); }
  std::optional<std::string> find(const std::string& name) const {
    return has(name) ? std::optional(get(name)) : std::nullopt;
  }
};

struct CommandSpec {
  enum class Kind : std::uint8_t {
    plain,
    /// The command accepts words after `--`.
    takes_words,
    /// The command exits with 1 if an agent failed, so its own failures exit with 2.
    gives_verdict,
    /// The command exits with the status of a process, so its own failures exit with 125.
    passes_status,
    /// The command passes on a status, and needs `-- COMMAND...`.
    runs_command,
  };

  /// One word, or two for a command in a group: `snapshot create`. A group itself has no `run`.
  std::string name;
  std::string help;
  Parameters parameters{};
  /// The handler. It returns the exit status, or a negated signal that the program must die of.
  std::function<int(const Arguments&)> run{};
  Kind kind = Kind::plain;
  /// Says whether these arguments need the heavy program, for reasons that the parameters do not
  /// show. Values that help calls PROVIDER, ID, SNAPSHOT or IMAGE are checked without it.
  bool (*needs_heavy_program)(const Arguments&) = nullptr;
  /// Whether only the heavy program has the command's `parameters` and `run`.
  bool is_heavy = false;

  bool is_group() const { return !run && !is_heavy; }
  bool passes_status() const { return kind == Kind::passes_status || kind == Kind::runs_command; }
};

using CommandSpecs = std::vector<CommandSpec>;

Parameter positional(std::string name, std::string help,
                     Parameter::Count count = Parameter::Count::required);
Parameter sandbox_argument();
Parameter json_flag();

/// Returns the command that the first words name, or null.
const CommandSpec* find_command(const CommandSpecs& commands,
                                const std::vector<std::string>& words);

/// Parses the words that follow the command's name. Returns nothing if they asked for help, which
/// is then printed. Throws `invalid_input`.
std::optional<Arguments> parse_arguments(const CommandSpec& command,
                                         std::vector<std::string> words);

/// Returns the help that lists a group's commands, or the top-level ones if `group` is empty.
std::string overview(const CommandSpecs& commands, const std::string& group);

}  // namespace sandfork::cli
