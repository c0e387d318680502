#include "base/replacement.hpp"

#include <unistd.h>

#include <cstdio>
#include <utility>

#include "base/errors.hpp"
#include "base/ids.hpp"

namespace sandfork {

Replacement::Replacement(int dir, std::string name)
    : dir_(dir), name_(std::move(name)), temporary_(random_id(".sandfork")) {}

// Also after a commit: renaming one hard link over another of the same file leaves both.
Replacement::~Replacement() { ::unlinkat(dir_, temporary(), 0); }

void Replacement::commit() {
  check(::renameat(dir_, temporary(), dir_, name_.c_str()), "replace", name_);
}

}  // namespace sandfork
