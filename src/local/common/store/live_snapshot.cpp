#include "local/common/store/live_snapshot.hpp"

#include <linux/magic.h>
#include <sys/vfs.h>

#include <algorithm>
#include <ctime>

#include "base/errors.hpp"
#include "base/sys/attributes.hpp"
#include "base/sys/file_content.hpp"
#include "local/common/store/layer_view.hpp"

namespace sandfork::store {
namespace {

constexpr std::int64_t kSecond = std::nano::den;

std::int64_t nanoseconds(const timespec& time) { return (time.tv_sec * kSecond) + time.tv_nsec; }

/// Whether a change from now on would get the same ctime. The kernel's clock for files moves in
/// ticks, and some filesystems keep only seconds.
bool is_too_recent(std::int64_t changed) {
  timespec now{};
  ::clock_gettime(CLOCK_REALTIME_COARSE, &now);
  return changed + (changed % kSecond == 0 ? kSecond : 1) > nanoseconds(now);
}

bool is_tmpfs(int dir) {
  struct statfs status{};
  check(::fstatfs(dir, &status), "inspect the store's filesystem");
  return status.f_type == TMPFS_MAGIC;
}

/// This hash is weak, but a sandbox that makes two contents collide spoils only its own snapshot.
std::size_t hash_file(int dir, const std::string& name) {
  std::size_t hash = 0;
  read_data(open_entry(dir, name).get(), [&](off_t offset, std::string_view bytes) {
    constexpr std::size_t kOddMultiplier = 0x9e3779b97f4a7c15;
    hash = ((hash + static_cast<std::size_t>(offset)) * kOddMultiplier) +
           std::hash<std::string_view>()(bytes);
  });
  return hash;
}

const FileManifest* find_child(const FileManifest* dir, const std::string& name) {
  if (dir == nullptr) return nullptr;
  const auto found = std::ranges::lower_bound(dir->children, name, {}, &FileManifest::name);
  return found != dir->children.end() && found->name == name ? &*found : nullptr;
}

FileManifest describe(std::string name, const Stat& status) {
  FileManifest node{.name = std::move(name), .type = status.st_mode & S_IFMT};
  // All whiteouts are links to one inode, whose ctime says nothing about any of them.
  if (!is_whiteout(status)) {
    node.inode = status.st_ino;
    node.changed = nanoseconds(status.st_ctim);
  }
  return node;
}

bool is_unchanged(const FileManifest& node, const FileManifest* last) {
  return last != nullptr && node.inode == last->inode && node.changed == last->changed;
}

}  // namespace

LiveSnapshot::LiveSnapshot(int tree, const FileManifest& last, std::set<ino_t> untimed,
                           std::set<std::string> unfinished)
    : tree_(tree),
      untimed_(std::move(untimed)),
      unfinished_(std::move(unfinished)),
      has_true_times_(!is_tmpfs(tree)),
      manifest_(describe("", stat_of(tree))) {
  scan_directory(tree, manifest_, &last, 0);
  spread_changes(manifest_);
}

// NOLINTBEGIN(misc-no-recursion): bounded by `require_depth`.
void LiveSnapshot::scan_directory(int dir, FileManifest& node, const FileManifest* last,
                                  std::size_t depth) {
  require_depth(depth, dir);
  node.is_changed = !is_unchanged(node, last);
  node.is_opaque = node.is_changed ? is_opaque(dir) : last->is_opaque;
  // A directory that has just become opaque is copied whole. Otherwise its last copy still counts.
  if (node.is_opaque && last != nullptr && !last->is_opaque) last = nullptr;
  node.has_no_earlier_copy = last == nullptr;

  std::vector<std::string> names = list_dir(dir);
  std::ranges::sort(names);
  node.children.reserve(names.size());
  for (std::string& name : names) {
    const auto status = stat_at(dir, name);
    if (!status || unfinished_.contains(name)) continue;
    FileManifest& child = node.children.emplace_back(describe(std::move(name), *status));
    const FileManifest* before = find_child(last, child.name);
    if (before != nullptr && before->type != child.type) before = nullptr;
    if (S_ISDIR(child.type)) {
      scan_directory(open_entry(dir, child.name).get(), child, before, depth + 1);
    } else {
      scan_file(dir, *status, child, before);
    }
  }
  if (last == nullptr) return;
  for (const FileManifest& before : last->children) {
    if (find_child(&node, before.name) == nullptr) node.removed.push_back(before.name);
  }
}

void LiveSnapshot::scan_file(int dir, const Stat& status, FileManifest& node,
                             const FileManifest* last) {
  if (!is_unchanged(node, last)) {
    node.is_changed = true;
  } else if (last->hash) {
    node.is_changed = hash_file(dir, node.name) != *last->hash;
    if (can_change_unseen(node)) node.hash = last->hash;
  } else {
    node.is_changed = untimed_.contains(node.inode);
  }
  if (node.is_changed && status.st_nlink > 1 && !is_whiteout(status)) linked_.insert(node.inode);
}

/// Marks the directories above each change, and the other names of each changed file.
void LiveSnapshot::spread_changes(FileManifest& node) const {
  if (linked_.contains(node.inode)) node.is_changed = true;
  node.holds_changes = node.is_changed || !node.removed.empty();
  for (FileManifest& child : node.children) {
    spread_changes(child);
    if (child.holds_changes) node.holds_changes = true;
  }
}

void LiveSnapshot::write(const LayerDraft& layer) {
  write_directory(tree_, layer.tree(), manifest_, Copier(layer.folder()));
}

void LiveSnapshot::write_directory(int from, int to, FileManifest& node,
                                   const Copier& copier) const {
  for (const std::string& name : node.removed) make_whiteout(to, name);
  for (FileManifest& child : node.children) {
    if (!child.holds_changes) continue;
    if (S_ISDIR(child.type)) {
      write_directory(open_entry(from, child.name).get(), make_directory(to, child.name).get(),
                      child, copier);
    } else if (const auto status = stat_at(from, child.name)) {
      // Hash before copying, so that the next snapshot notices a write that lands between the two.
      if (can_change_unseen(child)) {
        if (S_ISREG(child.type)) {
          child.hash = hash_file(from, child.name);
        } else {
          child.changed = 0;
        }
      }
      copier.copy(from, child.name, *status, to);
    }
  }
  if (node.is_opaque && node.has_no_earlier_copy) make_opaque(to);
  copy_attributes(from, to, node.name);
  if (is_too_recent(node.changed)) node.changed = 0;
}
// NOLINTEND(misc-no-recursion)

bool LiveSnapshot::can_change_unseen(const FileManifest& node) const {
  return is_too_recent(node.changed) ||
         (S_ISREG(node.type) && (!has_true_times_ || untimed_.contains(node.inode)));
}

}  // namespace sandfork::store
