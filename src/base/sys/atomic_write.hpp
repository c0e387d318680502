// Replaces files atomically, by writing under a temporary name and renaming.
#pragma once

#include <string>
#include <string_view>

namespace sandfork {

std::string temporary_name();
/// Use this only in sandfork's own folders. In a sandbox, a user's file can have such a name.
bool is_temporary_name(std::string_view name);

/// A temporary name beside `name`, so that something new can take its place in one step. Whatever
/// was made under the temporary name is removed unless `commit` is called.
class Replacement {
 public:
  Replacement(int dir, std::string name, std::string temporary = temporary_name());
  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;
  ~Replacement();

  const char* temporary() const { return temporary_.c_str(); }
  void commit();

 private:
  int dir_;
  std::string name_;
  std::string temporary_;
};

/// Replaces a file so that a reader sees either all of the old content or all of the new.
void replace_file(int dir, const std::string& name, std::string_view content);
/// Replaces a file atomically, and waits until the new content would survive a power cut.
void replace_file_durably(int dir, const std::string& name, std::string_view content);

}  // namespace sandfork
