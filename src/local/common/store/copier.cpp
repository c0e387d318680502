#include "local/common/store/copier.hpp"

#include <unistd.h>

#include <array>

#include "base/errors.hpp"
#include "base/sys/attributes.hpp"
#include "base/sys/remove_tree.hpp"
#include "local/common/store/layer_view.hpp"

namespace sandfork::store {
namespace {

constexpr const char* kLinksFolder = "links";

}  // namespace

void copy_file(int from, const Stat& status, const std::string& name, int to_dir,
               const OnCopied& on_copied) {
  const FileAttributes attributes{status, read_extended_attributes(from, name)};
  // Most files can be created with their mode, which saves a call. A helper's umask is 022.
  const bool is_plain =
      (status.st_mode & ALLPERMS & ~mode_t{0755}) == 0 && attributes.extended.empty();
  const Fd to = open_at(to_dir, name,
                        {O_WRONLY | O_CREAT | O_EXCL, is_plain ? status.st_mode & ALLPERMS : 0600});
  copy_content(from, status, to.get(), name, on_copied);
  attributes.apply_to(to.get(), name, /*has_mode=*/is_plain);
}

void copy_node(int from_dir, const std::string& name, const Stat& status, int to_dir) {
  const bool is_symlink = S_ISLNK(status.st_mode);
  check(is_symlink
            ? ::symlinkat(read_link(from_dir, name).value_or("").c_str(), to_dir, name.c_str())
            : ::mknodat(to_dir, name.c_str(), status.st_mode & S_IFMT, 0),
        "copy", name);
  check(::fchownat(to_dir, name.c_str(), status.st_uid, status.st_gid, AT_SYMLINK_NOFOLLOW),
        "set the owner of", name);
  if (!is_symlink)
    check(::fchmodat(to_dir, name.c_str(), status.st_mode & ALLPERMS, 0), "set the mode of", name);
  const std::array times{status.st_atim, status.st_mtim};
  check(::utimensat(to_dir, name.c_str(), times.data(), AT_SYMLINK_NOFOLLOW), "set the times of",
        name);
}

Fd make_directory(int dir, const std::string& name) {
  check(::mkdirat(dir, name.c_str(), 0700), "copy the directory", name);
  return open_dir(dir, name);
}

Copier::Copier(int scratch) : scratch_(scratch), links_(make_directory(scratch, kLinksFolder)) {}

Copier::~Copier() {
  best_effort([&] { remove_tree(scratch_, kLinksFolder); });
}

void Copier::copy(int from_dir, const std::string& name, const Stat& status, int to_dir) const {
  if (is_whiteout(status)) {
    make_whiteout(to_dir, name);
    return;
  }
  const bool is_linked = status.st_nlink > 1;
  const std::string key = std::to_string(status.st_ino);
  if (is_linked &&
      check_unless(ENOENT, ::linkat(links_.get(), key.c_str(), to_dir, name.c_str(), 0), "link",
                   name)) {
    return;
  }
  S_ISREG(status.st_mode) ? copy_file(open_entry(from_dir, name).get(), status, name, to_dir)
                          : copy_node(from_dir, name, status, to_dir);
  if (is_linked) check(::linkat(to_dir, name.c_str(), links_.get(), key.c_str(), 0), "link", name);
}

}  // namespace sandfork::store
