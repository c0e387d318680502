#include "local/common/store/layer_view.hpp"

#include <sys/xattr.h>

#include <algorithm>

#include "api/workspace_diff.hpp"
#include "base/errors.hpp"
#include "base/text/strings.hpp"

namespace sandfork::store {
namespace {

constexpr const char* kOpaque = "user.overlay.opaque";
constexpr int kToRead = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_NOATIME;

}  // namespace

void require_depth(std::size_t depth, int dir) {
  if (depth <= kMaxDepth) return;
  std::string where;
  succeeds([&] {
    const std::string path = read_link(AT_FDCWD, proc_path(dir)).value_or("");
    constexpr std::string_view kTree = "/tree";
    where = ", at " + quote(path.substr(path.find(kTree, path.find("/layer-")) + kTree.size()));
  });
  throw Error(ErrorCode::exhausted, "the sandbox has " + std::string(kNestedTooDeep) + where)
      .with_detail(ErrorDetail::nested_too_deep);
}

bool is_whiteout(const Stat& status) { return S_ISCHR(status.st_mode) && status.st_rdev == 0; }

bool is_opaque(int dir) {
  char value = 0;
  return check_unless(ENODATA, ::fgetxattr(dir, kOpaque, &value, 1), "read a layer") &&
         value == 'y';
}

void make_whiteout(int dir, const std::string& name) {
  check(::mknodat(dir, name.c_str(), S_IFCHR, 0), "record the deletion of", name);
}

void make_opaque(int dir) { check(::fsetxattr(dir, kOpaque, "y", 1, 0), "write a layer"); }

Fd open_entry(int dir, const std::string& name) { return open_at(dir, name, {.flags = kToRead}); }

Fd try_open_entry(int dir, const std::string& name, int more_flags) {
  return try_open(dir, name, {.flags = kToRead | more_flags});
}

View::View(std::span<const Pin> stack) {
  for (const Pin& pin : stack) {
    parts_.push_back(
        {open_entry(pin.lock.fd(), "."), parts_.size(), stat_of(pin.lock.fd()).st_ino});
  }
}

std::map<std::string, std::size_t> View::names(std::size_t level) const {
  std::map<std::string, std::size_t> names;
  for (const Part& part : parts_) {
    if (part.level >= level) break;
    for (std::string& name : list_dir(part.dir.get()))
      names.try_emplace(std::move(name), part.level);
  }
  return names;
}

std::optional<View::Entry> View::find(const std::string& name, std::size_t level) const {
  for (const Part& part : parts_) {
    const auto status = part.level < level ? std::nullopt : stat_at(part.dir.get(), name);
    if (!status) continue;
    if (is_whiteout(*status)) break;
    return Entry{part.dir.get(), part.level, *status};
  }
  return std::nullopt;
}

View View::enter(const std::string& name) const {
  View inner;
  inner.depth_ = depth_ + 1;
  for (const Part& part : parts_) {
    Fd dir = try_open_entry(part.dir.get(), name, O_DIRECTORY);
    if (!dir && errno == ENOENT) continue;
    // A file of that name hides the directories in lower layers.
    inner.is_opaque_ = !check_unless(ENOTDIR, dir.get(), "open", name);
    if (inner.is_opaque_) break;
    require_depth(inner.depth_, dir.get());
    inner.parts_.push_back({std::move(dir), part.level, part.tree});
    inner.is_opaque_ = store::is_opaque(inner.parts_.back().dir.get());
    if (inner.is_opaque_) break;
  }
  return inner;
}

View View::enter_path(std::string_view path) && {
  View view = std::move(*this);
  for (const std::string_view name : split(path, '/')) {
    if (!name.empty()) view = view.enter(std::string(name));
  }
  return view;
}

std::size_t View::first_shared_level(const View& other) const {
  const auto differing =
      std::ranges::mismatch(parts_.rbegin(), parts_.rend(), other.parts_.rbegin(),
                            other.parts_.rend(), {}, &Part::tree, &Part::tree)
          .in1;
  return differing == parts_.rend() ? 0 : differing->level + 1;
}

std::map<std::string, std::size_t> differing_names(const View& before, const View& after) {
  auto names = after.names(after.first_shared_level(before));
  for (const auto& old : before.names(before.first_shared_level(after)))
    names.try_emplace(old.first, 0);
  return names;
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by `require_depth`.
void compare(const View& before, const View& after,
             const std::function<bool(const Difference&)>& visit, const std::string& path) {
  for (const auto& [name, level] : differing_names(before, after)) {
    const auto was = before.find(name);
    const auto is = after.find(name, level);
    const std::string inner = std::string(path).append("/").append(name);
    if ((was || is) && visit({inner, name, was, is}) && (is_directory(was) || is_directory(is))) {
      compare(before.enter(name), after.enter(name), visit, inner);
    }
  }
}

}  // namespace sandfork::store
