// Reads the TOML files that users write. Each mistake is an `invalid_input` error that names the
// file, the line and the key, and may suggest a spelling.
#pragma once

#include <chrono>
#include <concepts>
#include <cstddef>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <sandfork/error.hpp>

namespace sandfork::environments {

/// A value in a TOML file, which is false if the value is missing.
class Setting {
 public:
  /// Returns the file's top table, which is missing if the file is.
  static Setting read(const std::filesystem::path& file);
  static Setting read_existing(const std::filesystem::path& file);
  /// Parses a text. `name` is the file name that messages show.
  static Setting parse(const std::string& text, const std::string& name);

  explicit operator bool() const { return node_ != nullptr; }

  /// These calls are for a table. `allow_only` fails if the table has any other key.
  Setting operator[](const std::string& key) const;
  void allow_only(const std::vector<std::string>& keys) const;
  std::vector<std::string> keys() const;

  std::string text() const;
  /// Returns the text with each `${VAR}` expanded.
  std::string expanded() const;
  /// The names of the variables that have been expanded so far, anywhere in this file.
  std::vector<std::string> expanded_variables() const;
  bool is_text() const;
  bool boolean() const;
  /// The ranges of `integer` and `number` include both ends.
  std::int64_t integer(std::int64_t least, std::int64_t most) const;
  double number(double least, double most) const;
  /// Reads a duration such as `"5m"`.
  std::chrono::milliseconds duration() const;
  /// Returns a value of any type as JSON.
  std::string json() const;
  /// Returns the index of the text among `choices`, or fails.
  std::size_t choice(const std::vector<std::string>& choices) const;
  /// Returns the items of a list, or none if the value is missing.
  std::vector<Setting> list() const;
  std::vector<std::string> texts() const;
  /// Reads a list of texts, or a single text as a list of one.
  std::vector<std::string> text_or_texts() const;
  /// Reads a table of texts, and expands each `${VAR}`.
  std::map<std::string, std::string> expanded_table() const;

  /// Returns the value of a key that this table must have.
  Setting required(const std::string& key) const;
  /// Fails if the top table's `format`, which defaults to 1, is later than `newest`.
  void require_format(std::int64_t newest) const;
  /// The `_or_empty` calls return "" if the value is missing.
  std::string text_or_empty() const { return *this ? text() : ""; }
  std::string expanded_or_empty() const { return *this ? expanded() : ""; }

  /// Runs `action`, and adds this value's file, line and key to any `invalid_input` error.
  template <std::invocable Action>
  auto checking(const Action& action) const {
    try {
      return action();
    } catch (const Error& error) {
      if (error.code() != ErrorCode::invalid_input) throw;
      refuse(error.what());
    }
  }
  [[noreturn]] void refuse(const std::string& problem) const;

 private:
  struct File;

  Setting(std::shared_ptr<const File> file, const void* node, std::string key);

  std::shared_ptr<const File> file_;
  /// A `toml::node`, held as `void` because toml++'s header is slow to compile.
  const void* node_;
  std::string key_;
};

/// How many letters must be added, removed or replaced to turn one word into the other.
std::size_t edit_distance(std::string_view from, std::string_view to);

/// Returns the end of a message, which offers the nearest known word or else lists them all.
std::string suggest(const std::string& word, const std::vector<std::string>& known);

}  // namespace sandfork::environments
