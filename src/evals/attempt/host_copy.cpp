#include "evals/attempt/host_copy.hpp"

#include "base/errors.hpp"
#include "base/ids.hpp"
#include "base/sys/files.hpp"
#include "base/sys/remove_tree.hpp"

namespace sandfork::evals {
namespace {

// NOLINTNEXTLINE(misc-no-recursion): a download's depth is bounded.
void open_up_entries(int dir) {
  for (const std::string& name : list_dir(dir)) {
    const mode_t mode = stat_at(dir, name).value_or(Stat{}).st_mode;
    const mode_t needed = S_ISDIR(mode) ? S_IRWXU : S_IRUSR;
    if (!S_ISLNK(mode) && (mode & needed) != needed)
      check(::fchmodat(dir, name.c_str(), (mode & ALLPERMS) | needed, 0), "set the mode of", name);
    if (S_ISDIR(mode)) open_up_entries(open_dir(dir, name).get());
  }
}

}  // namespace

HostCopy::HostCopy() : path_(std::filesystem::temp_directory_path() / random_id("sandfork")) {
  check(::mkdir(path_.c_str(), 0700), "make the folder", path_.native());
}

HostCopy::~HostCopy() {
  best_effort([this] {
    open_up();
    remove_tree(open_dir(AT_FDCWD, path_.parent_path()).get(), path_.filename());
  });
}

void HostCopy::open_up() const { open_up_entries(open_dir(AT_FDCWD, path_).get()); }

}  // namespace sandfork::evals
