#include "base/sys/atomic_write.hpp"

#include <unistd.h>

#include <utility>

#include "base/errors.hpp"
#include "base/ids.hpp"
#include "base/sys/files.hpp"

namespace sandfork {

std::string temporary_name() { return random_id(".sandfork"); }

bool is_temporary_name(std::string_view name) {
  return name.starts_with(".sandfork-") && is_id(name.substr(1));
}

Replacement::Replacement(int dir, std::string name, std::string temporary)
    : dir_(dir), name_(std::move(name)), temporary_(std::move(temporary)) {}

// Unlink after a commit too, since renaming a hard link over another of the same file leaves both.
Replacement::~Replacement() { ::unlinkat(dir_, temporary(), 0); }

void Replacement::commit() {
  check(rename_directly(dir_, temporary_, dir_, name_), "replace", name_);
}

void replace_file(int dir, const std::string& name, std::string_view content) {
  Replacement replacement(dir, name);
  create_file(dir, replacement.temporary(), content);
  replacement.commit();
}

void replace_file_durably(int dir, const std::string& name, std::string_view content) {
  Replacement replacement(dir, name);
  create_file(dir, replacement.temporary(), content);
  check(::fsync(open_at(dir, replacement.temporary()).get()), "write", name);
  replacement.commit();
  check(::fsync(dir), "write", name);
}

}  // namespace sandfork
