#include "environments/tree_listing.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <unordered_map>

#include "base/errors.hpp"
#include "base/hash/sha256.hpp"
#include "base/ipc/tree_stream.hpp"
#include "base/sys/file_content.hpp"
#include "base/text/strings.hpp"

namespace sandfork::environments {
namespace {

using namespace std::chrono_literals;

template <class Value>
  requires std::has_unique_object_representations_v<Value>
std::string_view bytes_of(const Value& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// NOLINTBEGIN(misc-no-recursion): bounded by `kMaxTreeDepth`.

/// Lists a tree without opening its files.
class TreeLister {
 public:
  TreeListing list(int root) {
    TreeListing listing;
    signature_.add(bytes_of(FileStamp::of(stat_of(root))));
    add_entries(root, listing.top, "", 0);
    for (auto& [file, paths] : paths_of_linked_) paths = digest_of(paths);
    if (!paths_of_linked_.empty()) mark_hard_links(listing.top);
    listing.signature = signature_.finish();
    return listing;
  }

  bool is_all_settled() const { return is_all_settled_; }

 private:
  ListedEntry entry_for(const std::string& name, const Stat& status) const {
    constexpr std::int64_t kBlock = 4096;
    const std::int64_t data =
        S_ISREG(status.st_mode) ? std::min(status.st_size, status.st_blocks * S_BLKSIZE) : 0;
    const auto stamp = FileStamp::of(status);
    return {.name = name,
            .mode = status.st_mode,
            .stamp = stamp,
            .is_settled = stamp.has_settled(now_),
            .disk_size = static_cast<std::uint64_t>(std::max(data, kBlock))};
  }

  void add_entries(int dir, ListedEntry& parent, const std::string& path, std::size_t depth) {
    if (depth > kMaxTreeDepth)
      fail(ErrorCode::exhausted, "its folders are nested more than 256 deep");
    std::vector<std::string> names = list_dir(dir);
    std::ranges::sort(names);
    parent.entries.reserve(names.size());
    for (const std::string& name : names) {
      const auto status = stat_at(dir, name);
      if (!status || S_ISSOCK(status->st_mode)) continue;
      ListedEntry& entry = parent.entries.emplace_back(entry_for(name, *status));
      signature_.add_field(name).add(bytes_of(entry.mode));
      signature_.add(bytes_of(entry.stamp));
      is_all_settled_ = is_all_settled_ && entry.is_settled;
      if (S_ISDIR(entry.mode)) {
        add_entries(open_dir(dir, name, RESOLVE_NO_SYMLINKS).get(), entry,
                    std::string(path).append(name).append("/"), depth + 1);
      } else if (status->st_nlink > 1) {
        paths_of_linked_[{status->st_dev, status->st_ino}].append(path).append(name) += '\0';
      }
      parent.disk_size += entry.disk_size;
    }
    signature_.add_field("");
  }

  void mark_hard_links(ListedEntry& entry) const {
    const auto linked = paths_of_linked_.find({entry.stamp.device, entry.stamp.inode});
    if (linked != paths_of_linked_.end()) entry.hard_links = linked->second;
    for (ListedEntry& inner : entry.entries) mark_hard_links(inner);
  }

  std::int64_t now_ = file_clock();
  Sha256 signature_;
  bool is_all_settled_ = true;
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::string> paths_of_linked_;
};

/// The digests of a folder's files, each with the bytes of the stamp that the file had.
struct FileDigests {
  std::vector<std::pair<std::string_view, std::string_view>> by_stamp{};
  static auto fields(auto& m) { return std::tie(m.by_stamp); }
};

/// Computes the digest of a listed tree, and remembers the digest of each file for the next time.
class TreeHasher {
 public:
  TreeHasher(const std::filesystem::path& folder, const Cache& cache, const TaskOptions& options)
      : cache_(&cache), options_(&options), subject_("the files of " + folder.native()) {}

  std::string hash(int root, const ListedEntry& top) {
    const auto memo = cache_->recall(subject_, kListingFormat);
    const auto earlier = memo ? wire::decode<FileDigests>(*memo) : FileDigests();
    known_ = {earlier.by_stamp.begin(), earlier.by_stamp.end(), earlier.by_stamp.size()};
    add_entries(root, top);
    if (!read_.empty()) cache_->remember(subject_, kListingFormat, wire::encode(current_));
    return hash_.finish();
  }

 private:
  void add_entries(int dir, const ListedEntry& parent) {
    for (const ListedEntry& entry : parent.entries) {
      hash_.add_field(entry.name).add(bytes_of(entry.mode));
      if (S_ISLNK(entry.mode)) hash_.add_field(read_link(dir, entry.name).value_or(""));
      if (S_ISREG(entry.mode)) add_file(dir, entry);
      if (!S_ISDIR(entry.mode)) continue;
      const Fd inner = open_if_exists(dir, entry.name, {O_DIRECTORY, 0, RESOLVE_NO_SYMLINKS});
      if (inner) add_entries(inner.get(), entry);
    }
    hash_.add_field("");
  }

  void add_file(int dir, const ListedEntry& entry) {
    const std::string_view stamp = bytes_of(entry.stamp);
    const auto known = known_.find(stamp);
    const std::string_view digest =
        known != known_.end() ? known->second : read_.emplace_back(read_digest(dir, entry.name));
    if (entry.is_settled && !digest.empty()) current_.by_stamp.emplace_back(stamp, digest);
    hash_.add(bytes_of(entry.stamp.size));
    hash_.add_field(digest);
  }

  /// Returns "" if the file has gone since it was listed.
  std::string read_digest(int dir, const std::string& name) {
    const Fd file = unless_error(ErrorCode::not_found,
                                 [&] { return open_regular(dir, name, RESOLVE_NO_SYMLINKS); });
    if (!file) return "";
    Sha256 content;
    read_data(file.get(), [&](off_t offset, std::string_view bytes) {
      WaitContext{.stop = options_->stop}.require();
      content.add(bytes_of(offset));
      content.add_field(bytes);
      total_ += bytes.size();
      if (!options_->on_progress || Clock::now() - shown_ < 1s) return;
      shown_ = Clock::now();
      options_->on_progress(
          {.text = "Reading the project's files: " + std::to_string(total_ >> 20U) + " MiB"});
    });
    return content.finish();
  }

  const Cache* cache_;
  const TaskOptions* options_;
  std::string subject_;
  Sha256 hash_;
  std::unordered_map<std::string_view, std::string_view> known_;
  /// The digests that were not known. `current_` points into this.
  std::deque<std::string> read_;
  FileDigests current_;
  std::uint64_t total_ = 0;
  Clock::time_point shown_ = Clock::now();
};

// NOLINTEND(misc-no-recursion)

}  // namespace

std::optional<TreeListing> list_tree(const std::filesystem::path& folder, const Cache& cache,
                                     const TaskOptions& options) {
  return trying_to("read " + quote(folder.native()), [&]() -> std::optional<TreeListing> {
    const Fd root = open_if_exists(AT_FDCWD, folder, {O_RDONLY | O_DIRECTORY});
    if (!root) return std::nullopt;
    TreeLister lister;
    TreeListing listing = lister.list(root.get());
    if (auto known = cache.recall(folder, listing.signature)) {
      listing.digest = std::move(*known);
      return listing;
    }
    listing.digest = TreeHasher(folder, cache, options).hash(root.get(), listing.top);
    if (lister.is_all_settled()) cache.remember(folder, listing.signature, listing.digest);
    return listing;
  });
}

std::string tree_digest(const std::filesystem::path& folder, const Cache& cache,
                        const TaskOptions& options) {
  const auto listing = list_tree(folder, cache, options);
  return listing ? listing->digest : "";
}

void require_same_tree(const std::filesystem::path& folder, const std::string& digest,
                       const Provider& provider) {
  if (tree_digest(folder, Cache(provider), {}) != digest)
    fail(
        ErrorCode::conflict,
        quote(folder.native()) + " changed while a template was being prepared from it; try again");
}

}  // namespace sandfork::environments
