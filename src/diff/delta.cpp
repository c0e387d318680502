#include "diff/delta.hpp"

#include <algorithm>
#include <array>
#include <queue>

#include <climits>

#include "base/errors.hpp"
#include "base/sys/file_content.hpp"

namespace sandfork::diff {
namespace {

constexpr OpenHow kToRead{O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_NOATIME, 0,
                          RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS};

/// Under a limit on size, each group reads at most this many times its limit, or 256 MiB.
constexpr std::uint64_t kReadFactor = 16;
constexpr std::uint64_t kLeastToRead = std::uint64_t{256} << 20U;

bool is_blob(const std::optional<FileVersion>& version) {
  return version && (S_ISREG(version->mode) || S_ISLNK(version->mode));
}

std::uint64_t size_of(const Delta& delta) {
  const auto size = [](const std::optional<FileVersion>& version) {
    return is_blob(version) ? version.value_or(FileVersion{}).size : 0;
  };
  return size(delta.before) + size(delta.after);
}

class PatchMaker {
 public:
  PatchMaker(const Trees& trees, const std::vector<const Delta*>& deltas,
             const PatchOptions& options)
      : trees_(&trees), deltas_(&deltas), options_(&options), patches_(deltas.size()) {}

  std::vector<std::optional<std::string>> run() {
    std::array<Group, 3> groups;
    for (std::size_t i = 0; i < deltas_->size(); ++i) {
      const Delta& delta = *deltas_->at(i);
      if (!is_blob(delta.before) && !is_blob(delta.after)) {
        patches_[i].emplace();
      } else if (trees_->prefix.size() + delta.path.size() < PATH_MAX) {
        const std::size_t deletion_or_modification = is_blob(delta.after) ? 0 : 1;
        groups.at(is_blob(delta.before) ? deletion_or_modification : 2).push_back(i);
      }
    }
    std::size_t room = options_->style.room;
    const std::size_t for_additions = reserve_for(groups[2]);
    room -= fill(groups[0], room - for_additions - reserve_for(groups[1]));
    room -= fill(groups[1], room - for_additions);
    fill(groups[2], room);
    return std::move(patches_);
  }

 private:
  /// The indexes of the deltas of one kind: modifications, deletions or additions.
  using Group = std::vector<std::size_t>;

  /// Returns the room that earlier groups must leave, so that they cannot crowd out a small file.
  std::size_t reserve_for(const Group& group) const {
    constexpr std::size_t kHeaderSize = 400;
    const std::size_t most = options_->style.room / 8;
    std::size_t needed = 0;
    for (const std::size_t i : group) {
      const Delta& delta = *deltas_->at(i);
      const std::size_t at_worst = kHeaderSize + (4 * delta.path.size()) + (2 * size_of(delta));
      needed = std::min(most, needed + std::min(most, at_worst));
    }
    return needed;
  }

  /// Makes the patches of a group that fit in `room`, and returns the room that they take.
  std::size_t fill(Group& group, std::size_t room) {
    std::ranges::sort(group, {},
                      [&](std::size_t i) { return std::pair(size_of(*deltas_->at(i)), i); });
    std::uint64_t to_read =
        std::max(kLeastToRead, std::min(room, SIZE_MAX / kReadFactor) * kReadFactor);
    std::priority_queue<std::pair<std::size_t, std::size_t>> largest;
    std::size_t used = 0;
    for (const std::size_t i : group) {
      trees_->require_wanted();
      auto& patch = patches_[i] = patch_of(*deltas_->at(i), room, to_read);
      if (!patch || patch->empty()) continue;
      largest.emplace(patch->size(), i);
      for (used += patch->size(); used > room; largest.pop()) {
        used -= largest.top().first;
        patches_[largest.top().second].reset();
      }
    }
    return used;
  }

  std::optional<std::string> patch_of(const Delta& delta, std::size_t room,
                                      std::uint64_t& to_read) const {
    PatchStyle style = options_->style;
    style.room = room;
    if (delta.before && delta.after && is_same_large_file(delta.path, *delta.before, *delta.after))
      return make_patch(delta.path, Blob{delta.before->mode, ""}, Blob{delta.after->mode, ""},
                        style);
    const auto is_too_large = [&](const std::optional<FileVersion>& version) {
      return is_blob(version) && version->size > options_->largest_file;
    };
    const bool is_unread = is_too_large(delta.before) || is_too_large(delta.after);
    if (is_unread ? !options_->names_larger_files : size_of(delta) > to_read) return std::nullopt;
    if (!is_unread) to_read -= size_of(delta);
    const auto load = [&](const std::optional<FileVersion>& version) {
      std::optional<Blob> blob;
      if (!is_blob(version)) return blob;
      blob.emplace().mode = version->mode;
      if (!is_too_large(version)) blob->content = trees_->read(delta.path, *version);
      if (options_->adjust) options_->adjust(delta.path, blob);
      return blob;
    };
    return make_patch(delta.path, load(delta.before), load(delta.after), style);
  }

  /// An unchanged file can have a new mode in a patch, even if it is too large to read.
  bool is_same_large_file(const std::string& path, const FileVersion& before,
                          const FileVersion& after) const {
    return S_ISREG(before.mode) && S_ISREG(after.mode) && before.size == after.size &&
           after.size > options_->largest_file &&
           same_content(open_at(before.root, trees_->prefix + path, kToRead).get(),
                        open_at(after.root, trees_->prefix + path, kToRead).get());
  }

  const Trees* trees_;
  const std::vector<const Delta*>* deltas_;
  const PatchOptions* options_;
  std::vector<std::optional<std::string>> patches_;
};

}  // namespace

Change::Kind Delta::kind() const {
  if (!before) return Change::Kind::added;
  return after ? Change::Kind::modified : Change::Kind::deleted;
}

FileType Delta::type() const {
  return type_of(after.value_or(before.value_or(FileVersion{})).mode);
}

std::string Trees::read(const std::string& path, const FileVersion& version) const {
  if (S_ISLNK(version.mode)) return read_link(version.root, prefix + path).value_or("");
  std::string content(version.size, '\0');
  if (content.empty()) return content;
  const Fd file = open_at(version.root, prefix + path, kToRead);
  for (std::span<char> rest = content; !rest.empty();) {
    const std::size_t count = read_some(file.get(), rest, path);
    if (count == 0) fail(ErrorCode::damaged, "a file was shortened while it was being compared");
    rest = rest.subspan(count);
  }
  return content;
}

std::optional<std::string> Trees::read_file(const Finder& find, const std::string& path,
                                            std::uint64_t limit) const {
  if (prefix.size() + path.size() >= PATH_MAX) return std::nullopt;
  const auto version = find(path);
  if (!version || !S_ISREG(version->mode) || version->size > limit) return std::nullopt;
  return read(path, *version);
}

bool is_same_entry(const std::string& name, int old_dir, const Stat& was, int new_dir,
                   const Stat& is) {
  if (same_file(was, is)) return true;
  if (was.st_mode != is.st_mode || was.st_uid != is.st_uid || was.st_gid != is.st_gid) return false;
  if (S_ISLNK(is.st_mode)) return read_link(old_dir, name) == read_link(new_dir, name);
  return !S_ISREG(is.st_mode) ||
         (was.st_size == is.st_size && same_content(open_at(old_dir, name, kToRead).get(),
                                                    open_at(new_dir, name, kToRead).get()));
}

std::vector<std::optional<std::string>> make_patches(const Trees& trees,
                                                     const std::vector<const Delta*>& deltas,
                                                     const PatchOptions& options) {
  return PatchMaker(trees, deltas, options).run();
}

}  // namespace sandfork::diff
