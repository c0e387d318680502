#include "local/image_helper/whiteouts.hpp"

#include <algorithm>
#include <array>

#include "base/errors.hpp"
#include "base/sys/attributes.hpp"
#include "base/sys/remove_tree.hpp"

namespace sandfork::images {
namespace {

using store::View;

/// The names of `below` that the marks in `dir` hide. Removes the marks.
std::set<std::string> take_marks(int dir, const View& below) {
  std::set<std::string> hidden;
  for (const std::string& name : list_dir(dir)) {
    if (!name.starts_with(kWhiteoutPrefix)) continue;
    remove_tree(dir, name);
    // Name by name, since overlayfs takes no root for opaque.
    if (name == kOpaqueMark) {
      for (const auto& old : below.names()) hidden.insert(old.first);
    } else if (std::string old = name.substr(kWhiteoutPrefix.size()); is_plain_name(old)) {
      hidden.insert(std::move(old));
    }
  }
  // In a directory that lies in one layer alone, overlayfs would list a whiteout.
  std::erase_if(hidden, [&](const std::string& name) { return !below.find(name); });
  return hidden;
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by `require_depth`.
void convert(int dir, const View& below, const std::set<ino_t>& described, std::size_t depth) {
  store::require_depth(depth, dir);
  const Stat before = stat_of(dir);
  const std::set<std::string> hidden = take_marks(dir, below);
  for (const std::string& name : list_dir(dir)) {
    const Fd inner = try_open(dir, name, {O_RDONLY | O_DIRECTORY | O_NOFOLLOW});
    if (!inner && errno == ELOOP) continue;
    if (!check_unless(ENOTDIR, inner.get(), "open", name)) continue;
    if (hidden.contains(name)) store::make_opaque(inner.get());
    convert(inner.get(), hidden.contains(name) ? View() : below.enter(name), described, depth + 1);
  }
  for (const std::string& name : hidden) {
    if (!stat_at(dir, name)) store::make_whiteout(dir, name);
  }
  if (below.reaches(0) && !described.contains(before.st_ino)) {
    copy_attributes(below.top(), dir, "a directory");
  } else {
    check(::futimens(dir, std::array{before.st_atim, before.st_mtim}.data()),
          "set a directory's time");
  }
}

}  // namespace

void convert_to_overlay(int tree, const View& below, const std::set<ino_t>& described) {
  convert(tree, below, described, 0);
}

}  // namespace sandfork::images
