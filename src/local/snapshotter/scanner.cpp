#include "local/snapshotter/scanner.hpp"

#include <algorithm>
#include <utility>

#include "base/errors.hpp"
#include "base/sys/file_stamp.hpp"
#include "local/common/store/layer_view.hpp"

namespace sandfork::snapshotter {

std::vector<File*> Scanner::scan(int upper) {
  visit_directory(manifest_->root, upper);
  tracker_->end_scan();
  std::vector<File*> files;
  for (const ino_t inode : due_) {
    const auto found = manifest_->files.find(inode);
    if (!found->second.links.empty()) {
      files.push_back(&found->second);
      continue;
    }
    tracker_->forget(found->second);
    manifest_->files.erase(found);
  }
  return files;
}

// NOLINTBEGIN(misc-no-recursion): bounded by `require_depth`.
void Scanner::visit_directory(Directory& directory, int fd) {
  store::require_depth(directory.depth, fd);
  const std::set<std::string> dirty = std::exchange(directory.dirty, {});
  tracker_->watch(directory, fd);
  FileAttributes attributes = FileAttributes::of(fd, directory.name);
  if (attributes != directory.attributes) writer_->include(directory);
  directory.attributes = std::move(attributes);

  if (!std::exchange(directory.needs_listing, false) && !options_.is_full) {
    for (const std::string& name : dirty) visit_name(directory, fd, name);
    return;
  }
  // A directory that has just been removed cannot be opened again.
  std::vector<std::string> names = unless_error(ErrorCode::not_found, [&] { return list_dir(fd); });
  std::ranges::sort(names);
  std::vector<std::string> unlisted;
  for (const auto& [name, entry] : directory.entries) {
    if (!std::ranges::binary_search(names, name)) unlisted.push_back(name);
  }
  for (const auto* each : {&unlisted, &names}) {
    for (const std::string& name : *each) visit_name(directory, fd, name);
  }
}

void Scanner::visit_name(Directory& directory, int fd, const std::string& name) {
  auto status = options_.reserved_names->has_file(name) ? std::nullopt : stat_at(fd, name);
  Fd inner;
  if (status && S_ISDIR(status->st_mode)) {
    inner = store::try_open_entry(fd, name, O_DIRECTORY);
    if (!inner && errno != ENOENT && errno != ENOTDIR) fail_errno("open", name);
    if (!inner) status.reset();
  }
  const mode_t type = status ? status->st_mode & S_IFMT : 0;
  const bool is_opaque = inner && store::is_opaque(inner.get());

  auto found = directory.entries.find(name);
  // A directory that has become opaque is copied whole. Otherwise its last copy still counts.
  if (found != directory.entries.end() &&
      (found->second.type != type || (is_opaque && !found->second.directory->is_opaque))) {
    remove(directory, *found);
    found = directory.entries.end();
  }
  if (!status) return;
  if (found == directory.entries.end()) {
    found = directory.entries.emplace(name, Entry{.type = type}).first;
    if (inner) {
      found->second.directory = std::make_unique<Directory>(Directory{.parent = &directory,
                                                                      .name = name,
                                                                      .depth = directory.depth + 1,
                                                                      .is_opaque = is_opaque});
    }
    writer_->add(directory, *found);
  }
  if (inner) {
    visit_directory(*found->second.directory, inner.get());
  } else if (!store::is_whiteout(*status)) {
    visit_file({&directory, &*found}, fd, *status);
  }
}

void Scanner::forget(NamedEntry& entry) {
  writer_->forget(entry.second);
  if (const auto& directory = entry.second.directory) {
    for (NamedEntry& inner : directory->entries) forget(inner);
    tracker_->forget(*directory);
  }
  unlink(entry);
}
// NOLINTEND(misc-no-recursion)

void Scanner::remove(Directory& directory, NamedEntry& entry) {
  writer_->remove(directory, entry);
  forget(entry);
  directory.entries.erase(std::string(entry.first));
}

/// The file's other names are copied again, because they now have another link count.
void Scanner::unlink(NamedEntry& entry) {
  if (entry.second.inode == 0) return;
  File& file = manifest_->files.at(std::exchange(entry.second.inode, 0));
  std::erase_if(file.links, [&](const Link& link) { return link.entry == &entry; });
  make_due(file, File::Due::changed);
}

void Scanner::visit_file(Link link, int dir, const Stat& status) {
  File& file = manifest_->files[status.st_ino];
  const bool is_new_link = link.entry->second.inode != status.st_ino;
  if (is_new_link) {
    unlink(*link.entry);
    file.inode = link.entry->second.inode = status.st_ino;
    file.links.push_back(link);
  }
  if (is_new_link || file.ctime != in_nanoseconds(status.st_ctim)) {
    make_due(file, File::Due::changed);
  } else if (file.due == File::Due::no && !has_reliable_ctime(file)) {
    make_due(file, File::Due::doubtful);
  }
  if (file.due == File::Due::no) return;
  file.ctime = in_nanoseconds(status.st_ctim);
  file.size = status.st_size;
  // Within one tick of the clock, a new file can get both the inode and the ctime of a deleted one.
  const HandleKey old_key = file.key;
  tracker_->identify(file, dir, link.name());
  if (file.key != old_key) make_due(file, File::Due::changed);
}

bool Scanner::has_reliable_ctime(const File& file) const {
  return !file.is_untimed && has_ctime_settled(file.ctime, options_.thaws[file.pass]);
}

void Scanner::make_due(File& file, File::Due due) {
  if (file.due == File::Due::no) due_.push_back(file.inode);
  file.due = std::max(file.due, due);
}

}  // namespace sandfork::snapshotter
