// Reading the TOML files that users write. Each mistake is `invalid_input`, and names the file, the
// line and the key.
#pragma once

#include <filesystem>
#include <functional>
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

  explicit operator bool() const { return node_ != nullptr; }

  /// These three are for a table. The second fails on any other key.
  Setting operator[](const std::string& key) const;
  void allow_only(const std::vector<std::string>& keys) const;
  std::vector<std::string> keys() const;

  std::string text() const;
  /// The text, which must be one of these. Returns its index.
  std::size_t choice(const std::vector<std::string>& choices) const;
  /// Empty if it is lacking.
  std::vector<Setting> list() const;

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

/// Replaces each `${VAR}` with our variable, and `$${` with `${`. Fails if one is not set.
std::string expand_variables(const std::string& text);

}  // namespace sandfork::environments
