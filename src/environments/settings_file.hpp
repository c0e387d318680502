// Reading the TOML files that users write. Each mistake is `invalid_input`, and names the file, the
// line and the key.
#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace sandfork::environments {

/// A value in such a file, or the lack of one.
class Setting {
 public:
  /// The file's top table, which is lacking if the file is.
  static Setting read(const std::filesystem::path& file);
  static Setting read_existing(const std::filesystem::path& file);
  /// `name` is for messages.
  static Setting parse(const std::string& text, const std::string& name);

  explicit operator bool() const { return node_ != nullptr; }

  /// These three are for a table. The second fails on any other key.
  Setting operator[](const std::string& key) const;
  void allow_only(const std::vector<std::string>& keys) const;
  std::vector<std::string> keys() const;

  std::string text() const;
  /// The text with `${VAR}` expanded.
  std::string expanded() const;
  /// The names of the variables that have been expanded so far, anywhere in this file.
  std::vector<std::string> expanded_variables() const;
  bool is_text() const;
  bool boolean() const;
  /// These two include both ends.
  std::int64_t integer(std::int64_t least, std::int64_t most) const;
  double number(double least, double most) const;
  /// Such as `"5m"`.
  std::chrono::milliseconds duration() const;
  /// Any value, as JSON.
  std::string json() const;
  /// The text, which must be one of these. Returns its index.
  std::size_t choice(const std::vector<std::string>& choices) const;
  /// Empty if it is lacking.
  std::vector<Setting> list() const;
  std::vector<std::string> texts() const;
  /// A text alone is a list of one.
  std::vector<std::string> text_or_texts() const;
  /// A table of texts, each with `${VAR}` expanded.
  std::map<std::string, std::string> expanded_table() const;

  /// Of a table: the value of a key that it must have.
  Setting required(const std::string& key) const;
  /// Of a top table: its key `format`, which is 1 if it is lacking, must be no later than this.
  void require_format(std::int64_t newest) const;
  /// These two are empty if it is lacking.
  std::string text_or_empty() const { return *this ? text() : ""; }
  std::string expanded_or_empty() const { return *this ? expanded() : ""; }

  /// Runs `action`, and says of any `invalid_input` that it is about this value.
  void checking(const std::function<void()>& action) const;
  [[noreturn]] void refuse(const std::string& problem) const;

 private:
  struct File;

  Setting(std::shared_ptr<const File> file, const void* node, std::string key);

  std::shared_ptr<const File> file_;
  /// A `toml::node`. Its header is slow to compile.
  const void* node_;
  std::string key_;
};

}  // namespace sandfork::environments
