#include "environments/workspace_copier.hpp"

#include <algorithm>

#include "api/state.hpp"
#include "base/ipc/wire.hpp"

namespace sandfork::environments {
namespace {

/// Each layer slows a restore a little, and Docker allows only 125.
constexpr std::uint32_t kMostLayersOfChanges = 8;
/// Each layer counts as this many bytes, in addition to its files.
constexpr std::uint64_t kSizeOfLayer = std::uint64_t{256} << 10U;
/// Listing each directory that the image shares with the workspace takes a call to the provider.
constexpr std::size_t kMostSharedDirectories = 100;

// NOLINTBEGIN(misc-no-recursion): bounded by the depth of the listing.
void encode_listing(wire::Encoder& encoder, const ListedEntry& entry) {
  encoder.put(entry);
  encoder.put(static_cast<std::uint32_t>(entry.entries.size()));
  for (const ListedEntry& inner : entry.entries) encode_listing(encoder, inner);
}

ListedEntry decode_listing(wire::Decoder& decoder) {
  auto entry = decoder.next<ListedEntry>();
  entry.entries.resize(decoder.next<std::uint32_t>());
  for (ListedEntry& inner : entry.entries) inner = decode_listing(decoder);
  return entry;
}
// NOLINTEND(misc-no-recursion)

/// Finds the changes that turn a copy of one listing into a copy of another.
class ChangeFinder {
 public:
  explicit ChangeFinder(const std::vector<std::string>& image) : image_(&image) {}

  // NOLINTBEGIN(misc-no-recursion): bounded by the depth of the listings.
  std::vector<TreeChange> compare_directories(const ListedEntry& before, const ListedEntry& after,
                                              const std::string& path) {
    std::vector<TreeChange> changes;
    auto old = before.entries.begin();
    const auto has_old = [&] { return old != before.entries.end(); };
    for (const ListedEntry& entry : after.entries) {
      for (; has_old() && old->name < entry.name; ++old) remove(*old, path, changes);
      if (has_old() && old->name == entry.name) {
        compare(*old++, entry, path, changes);
      } else {
        upload(entry, path, changes);
      }
    }
    for (; has_old(); ++old) remove(*old, path, changes);
    return changes;
  }

  /// Whether the changes give the same files as a full copy onto the image.
  bool is_exact() const { return is_exact_; }
  std::uint64_t disk_size() const { return disk_size_; }

 private:
  void compare(const ListedEntry& before, const ListedEntry& after, const std::string& parent,
               std::vector<TreeChange>& changes) {
    const bool is_unchanged = after.is_unchanged_since(before);
    if (S_ISDIR(before.mode) && S_ISDIR(after.mode)) {
      auto inner = compare_directories(before, after, parent + after.name + "/");
      // A directory of the image keeps its own mode and owner.
      const bool is_ours = !is_in_image(after, parent);
      if (!inner.empty() || (is_ours && !is_unchanged)) {
        changes.push_back({is_ours ? TreeChange::Kind::update : TreeChange::Kind::enter, after.name,
                           std::move(inner)});
      }
    } else if (!is_unchanged) {
      // An upload keeps the owner only of a regular file, and its hard links would share that
      // owner.
      const bool can_replace = S_ISREG(before.mode) && S_ISREG(after.mode) &&
                               before.hard_links.empty() && after.hard_links.empty();
      if (!can_replace) remove(before, parent, changes);
      upload(after, parent, changes);
    }
  }
  // NOLINTEND(misc-no-recursion)

  void remove(const ListedEntry& entry, const std::string& parent,
              std::vector<TreeChange>& changes) {
    // The image's own entry would have to come back.
    if (is_in_image(entry, parent)) is_exact_ = false;
    changes.push_back({TreeChange::Kind::remove, entry.name});
  }

  void upload(const ListedEntry& entry, const std::string& parent,
              std::vector<TreeChange>& changes) {
    // The directory would merge with one whose entries are not known.
    if (S_ISDIR(entry.mode) && is_in_image(entry, parent)) is_exact_ = false;
    disk_size_ += entry.disk_size;
    changes.push_back({TreeChange::Kind::upload, entry.name});
  }

  bool is_in_image(const ListedEntry& entry, const std::string& parent) const {
    return std::ranges::binary_search(*image_, parent + entry.name);
  }

  const std::vector<std::string>* image_;
  bool is_exact_ = true;
  std::uint64_t disk_size_ = 0;
};

/// Returns the paths for `Record::image`, or nothing if the image and the workspace overlap too
/// much or through a symlink.
std::optional<std::vector<std::string>> survey_image(const Sandbox& sandbox,
                                                     const ListedEntry& workspace) {
  std::vector<std::string> found;
  std::vector<std::pair<std::string, const ListedEntry*>> shared{{"/", &workspace}};
  for (std::size_t next = 0; next < shared.size(); ++next) {
    const auto [path, directory] = shared[next];
    for (const FileInfo& info : sandbox.files().list(sandbox.cwd() + path)) {
      found.push_back(path + info.name);
      const auto ours =
          std::ranges::lower_bound(directory->entries, info.name, {}, &ListedEntry::name);
      if (ours == directory->entries.end() || ours->name != info.name || !S_ISDIR(ours->mode))
        continue;
      if (info.type != FileType::directory || shared.size() == kMostSharedDirectories)
        return std::nullopt;
      shared.emplace_back(path + info.name + "/", &*ours);
    }
  }
  std::ranges::sort(found);
  return found;
}

}  // namespace

bool WorkspaceCopier::is_worth_using(const TreeListing& workspace) {
  return workspace.top.disk_size > kSizeOfLayer;
}

WorkspaceCopier::WorkspaceCopier(const EnvironmentOptions& environment, const std::string& key,
                                 const TreeListing& workspace, const Cache& cache)
    : environment_(&environment),
      cache_(&cache),
      workspace_(&workspace.top),
      subject_(kListingFormat + key + environment.project.native()) {}

std::optional<SnapshotRef> WorkspaceCopier::choose_earlier_copy() {
  const auto kept = cache_->kept(subject_);
  if (!kept) return std::nullopt;
  const Record& record = record_.emplace(wire::decode<Record>(*kept));
  const std::vector<Copy>& copies = record.copies;
  if (plan_on(record, copies.back(), workspace_->disk_size)) return copies.back().snapshot;
  // These changes are copied again whenever the stack is full, so they must be few.
  if (copies.size() > 1 && plan_on(record, copies.front(), workspace_->disk_size / 8))
    return copies.front().snapshot;
  return std::nullopt;
}

bool WorkspaceCopier::plan_on(const Record& record, const Copy& earlier, std::uint64_t most) {
  if (earlier.layers >= kMostLayersOfChanges) return false;
  wire::Decoder decoder(earlier.listing);
  ChangeFinder finder(record.image);
  changes_ = finder.compare_directories(decode_listing(decoder), *workspace_, "/");
  next_ = {.layers = earlier.layers + 1,
           .disk_size = earlier.disk_size + kSizeOfLayer + finder.disk_size()};
  if (!finder.is_exact() || finder.disk_size() > most ||
      next_.disk_size > 2 * workspace_->disk_size)
    return false;
  const auto snapshot = environment_->provider.find_snapshot(earlier.snapshot);
  return snapshot && snapshot->damage.empty();
}

void WorkspaceCopier::copy_changes(const Sandbox& sandbox) const {
  const SandboxState& state = Internals::state_of(sandbox);
  state.use("files.upload", [&] {
    state.driver->files().upload_changes(environment_->project / "sandbox/workspace", state.cwd,
                                         changes_);
  });
}

void WorkspaceCopier::start_from_image(const Sandbox& sandbox) {
  record_.reset();
  if (auto image = survey_image(sandbox, *workspace_)) record_ = Record{std::move(*image)};
  next_ = {.disk_size = workspace_->disk_size};
}

void WorkspaceCopier::record(const Snapshot& snapshot, const std::string& owner) {
  if (!record_) return;
  std::vector<Copy>& copies = record_->copies;
  if (copies.size() > 1) copies.pop_back();
  next_.snapshot = snapshot.id;
  wire::Encoder encoder(next_.listing);
  encode_listing(encoder, *workspace_);
  copies.push_back(std::move(next_));
  cache_->keep(subject_, owner, {copies.front().snapshot, snapshot.id}, wire::encode(*record_));
}

}  // namespace sandfork::environments
