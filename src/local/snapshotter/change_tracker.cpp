#include "local/snapshotter/change_tracker.hpp"

#include <algorithm>
#include <utility>

#include "base/sys/procfs.hpp"
#include "local/common/store/layer_view.hpp"

namespace sandfork::snapshotter {
namespace {

// Events cost the sandbox about as much for one changed name as a listing costs us for eight. An
// event for a name that is dirty already usually stands for many that the kernel has merged.
constexpr std::size_t kHeatOfNewName = 8;
constexpr std::size_t kHeatOfDirtyName = 64;
constexpr std::size_t kHeatAllowed = 256;

std::string count_of_reclaimed() {
  return std::string(value_of(read_or_empty("/proc/vmstat"), "slabs_scanned"));
}

}  // namespace

ChangeTracker::ChangeTracker(int upper, Manifest& manifest)
    : upper_(upper), manifest_(&manifest), events_(Fanotify::start(upper)) {}

void ChangeTracker::read_events() {
  if (events_) events_->read([this](const FileEvent& event) { handle(event); });
}

void ChangeTracker::handle(const FileEvent& event) {
  needs_full_scan_ |= event.is_overflow;
  had_blind_spot_ |= event.is_new_directory;
  const auto directory = directories_.find(event.directory);
  const auto inode = inodes_.find(event.file);
  const bool has_directory = directory != directories_.end();
  const bool has_file = inode != inodes_.end();
  const bool is_change = event.is_change || (counts_opens_ && event.is_open && !event.is_ours);
  if (is_change && has_directory) note_change(*directory->second, std::string(event.name));
  if (is_change && has_file) manifest_->mark_dirty(inode->second);
  if (event.is_open && has_directory && has_file)
    note_open(*directory->second, event.name, inode->second);
}

void ChangeTracker::note_change(Directory& directory, const std::string& name) {
  directory.heat += directory.dirty.contains(name) ? kHeatOfDirtyName : kHeatOfNewName;
  if (directory.is_watched && directory.heat > kHeatAllowed + directory.entries.size())
    busy_.insert(&directory);
  is_plain_name(name) ? directory.mark_dirty(name) : directory.mark_dirty();
}

void ChangeTracker::note_open(const Directory& directory, std::string_view name, ino_t inode) {
  const auto entry = directory.entries.find(std::string(name));
  if (entry != directory.entries.end() && entry->second.inode == inode) reported_.insert(inode);
}

Fd ChangeTracker::reopen(const Directory& directory) const {
  Fd fd = directory.open_below(upper_);
  return fd && handle_key(fd.get()) == directory.key ? std::move(fd) : Fd();
}

void ChangeTracker::drop_busy_directories() {
  for (const Directory* busy : std::exchange(busy_, {})) {
    const Fd fd = reopen(*busy);
    const auto found = directories_.find(busy->key);
    if (!fd || found == directories_.end() || !events_->unmark_directory(fd.get())) continue;
    found->second->is_watched = false;
    found->second->mark_dirty();
    had_blind_spot_ = true;
  }
}

bool ChangeTracker::begin_pass(const OpenFiles& open_files) {
  if (!events_) return true;
  read_events();
  busy_.clear();
  for (const auto* inodes :
       {&open_files.writable, &open_files.mapped, &std::as_const(were_writable_)}) {
    for (const ino_t shown : *inodes) {
      manifest_->mark_dirty(shown);
      manifest_->mark_dirty(real_inode(shown));
    }
  }
  were_writable_ = open_files.writable;
  if (open_files.has_async_io && !std::exchange(counts_opens_, true)) {
    for (const auto& [key, directory] : directories_) directory->is_watched = false;
    needs_full_scan_ = true;
  }
  for (const ino_t inode : unwatched_files_) manifest_->mark_dirty(inode);
  const std::string before = std::exchange(reclaimed_, count_of_reclaimed());
  const bool may_have_missed =
      std::exchange(had_blind_spot_, false) && (before != reclaimed_ || before.empty());
  return std::exchange(needs_full_scan_, false) || may_have_missed || !open_files.is_complete;
}

void ChangeTracker::watch(Directory& directory, int fd) {
  if (!events_) return;
  directory.heat = 0;
  const HandleKey key = handle_key(fd);
  const auto known = directories_.find(key);
  if (directory.is_watched && known != directories_.end() && known->second == &directory) return;
  forget(directory);
  directory.key = key;
  directory.needs_listing = true;
  directory.is_watched = key != 0 && has_room() && events_->mark_directory(fd) &&
                         (!counts_opens_ || events_->report_opens(fd, true));
  scan_found_blind_spot_ = true;
  if (directory.is_watched) {
    directories_[key] = &directory;
  } else {
    directory.mark_dirty();
    had_blind_spot_ = true;
  }
}

void ChangeTracker::identify(File& file, int dir, const std::string& name) {
  if (!events_) return;
  const HandleKey key = handle_key(dir, name);
  if (key == file.key) return;
  forget(file);
  file.key = key;
  if (key != 0) inodes_[key] = file.inode;
}

void ChangeTracker::end_scan() {
  if (std::exchange(scan_found_blind_spot_, false))
    needs_full_scan_ |= count_of_reclaimed() != reclaimed_;
}

std::vector<ino_t> ChangeTracker::probe(std::span<File* const> files, int root,
                                        const Workers& workers) {
  std::unordered_set<const Directory*> unique;
  for (const File* file : files) {
    for (const Link& link : file->links) {
      if (link.parent->is_watched) unique.insert(link.parent);
    }
  }
  const std::vector parents(unique.begin(), unique.end());
  const auto report_opens = [&](bool is_on) {
    if (counts_opens_) return;
    workers.run(parents.size(), parents.size() / 4, [&](std::size_t index) {
      if (const Fd fd = reopen(*parents[index])) events_->report_opens(fd.get(), is_on);
    });
  };
  read_events();
  reported_.clear();
  report_opens(true);
  std::vector<ino_t> shown(files.size());
  workers.run_on_files(files, [&](const Directory& parent, std::span<File* const> batch) {
    const Fd dir = parent.open_below(root);
    for (File* const& file : batch) {
      if (!dir || !file->is_regular()) continue;
      if (const Fd opened = store::try_open_entry(dir.get(), file->links[0].name()))
        shown[static_cast<std::size_t>(&file - files.data())] = stat_of(opened.get()).st_ino;
    }
  });
  report_opens(false);
  read_events();
  return shown;
}

bool ChangeTracker::watch_singly(const File& file) {
  if (watched_files_.contains(file.key)) return true;
  const Link& link = file.links[0];
  const Fd dir = file.key != 0 && has_room() ? link.parent->open_below(upper_) : Fd();
  return dir && events_->mark_file(dir.get(), link.name()) &&
         handle_key(dir.get(), link.name()) == file.key && watched_files_.insert(file.key).second;
}

void ChangeTracker::cover(std::span<File* const> files, int root, const Workers& workers) {
  if (!events_ || files.empty()) return;
  const std::vector<ino_t> shown = probe(files, root, workers);
  for (std::size_t index = 0; index < files.size(); ++index) {
    const File& file = *files[index];
    const bool is_copied_up = shown[index] != file.inode;
    if (is_copied_up && shown[index] != 0) real_inodes_[shown[index]] = file.inode;
    const bool is_seen = shown[index] != 0 || !file.is_regular();
    if (is_seen && ((!is_copied_up && reported_.contains(file.inode)) || watch_singly(file))) {
      unwatched_files_.erase(file.inode);
    } else {
      unwatched_files_.insert(file.inode);
    }
  }
  reported_ = {};
}

void ChangeTracker::forget(const Directory& directory) {
  busy_.erase(&directory);
  const auto known = directories_.find(directory.key);
  if (known != directories_.end() && known->second == &directory) directories_.erase(known);
}

void ChangeTracker::forget(const File& file) {
  const auto known = inodes_.find(file.key);
  if (known != inodes_.end() && known->second == file.inode) inodes_.erase(known);
  watched_files_.erase(file.key);
  unwatched_files_.erase(file.inode);
}

ino_t ChangeTracker::real_inode(ino_t shown) const {
  const auto found = real_inodes_.find(shown);
  return found == real_inodes_.end() ? shown : found->second;
}

}  // namespace sandfork::snapshotter
