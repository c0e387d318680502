// The command line, described as data. Parsing, help and completion are all made from it.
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

/// An option if its name starts with `-`, and otherwise a positional argument.
struct Parameter {
  enum class Count : std::uint8_t { optional, required, any, at_least_one };

  std::string name;
  /// How help shows an option's value, such as `DIR`. A flag has none.
  std::string value{};
  std::string help{};
  Count count = Count::optional;
  std::string short_name{};

  bool is_option() const { return name.starts_with('-'); }
};

using Parameters = std::vector<Parameter>;

/// What was typed, by parameter name.
struct Arguments {
  std::map<std::string, std::vector<std::string>> given;
  /// The words after `--`.
  std::vector<std::string> command;

  bool has(const std::string& name) const { return !all(name).empty(); }
  const std::vector<std::string>& all(const std::string& name) const { return given.at(name); }
  /// For a required parameter.
  const std::string& get(const std::string& name) const { return all(name).at(0); }
  std::optional<std::string> find(const std::string& name) const {
    return has(name) ? std::optional(get(name)) : std::nullopt;
  }
};

struct CommandSpec {
  enum class Kind : std::uint8_t {
    plain,
    /// May be given words after `--`.
    takes_words,
    /// Exits with 1 if an agent failed, so our own failures are 2.
    gives_verdict,
    /// Exits with the status of something it runs, so our own failures are 125.
    passes_status,
    /// The same, and takes `-- COMMAND...`.
    runs_command,
  };

  /// One word, or two for a command in a group: `snapshot create`. A group itself has no `run`.
  std::string name;
  std::string help;
  Parameters parameters{};
  /// Returns the exit status, or minus a signal for the program to die by.
  std::function<int(const Arguments&)> run{};
  Kind kind = Kind::plain;
  /// It has no `run` either: see apps/cli/program.hpp.
  bool is_heavy = false;

  bool is_group() const { return !run && !is_heavy; }
  bool passes_status() const { return kind == Kind::passes_status || kind == Kind::runs_command; }
};

using CommandSpecs = std::vector<CommandSpec>;

Parameter positional(std::string name, std::string help,
                     Parameter::Count count = Parameter::Count::required);
Parameter sandbox_argument();
Parameter json_flag();

}  // namespace sandfork::cli
