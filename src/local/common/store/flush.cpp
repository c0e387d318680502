#include "local/common/store/flush.hpp"

#include <unistd.h>

#include "base/errors.hpp"
#include "local/common/store/layer_view.hpp"

namespace sandfork::store {
namespace {

/// Each `fsync` waits for the disk, so beyond this many one `syncfs` is much cheaper.
constexpr std::size_t kMaxSingleFlushes = 400;

constexpr const char* kFlushing = "flush the store to disk";

}  // namespace

void sync_filesystem(const Store& store) { check(::syncfs(store.fd()), kFlushing); }

void Flush::add_names(const std::string& folder) {
  needs_syncfs_ |= ++entries_ > kMaxSingleFlushes;
  if (needs_syncfs_) return;
  if (Fd dir = open_if_exists(store_->fd(), folder)) files_.push_back(std::move(dir));
}

void Flush::add_tree(const std::string& folder) {
  // A merge may move the files meanwhile, and the caller may be outside the outer namespace.
  if (!needs_syncfs_ && !succeeds([&] { add_below(open_dir(store_->fd(), folder)); }))
    add_everything();
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by `kMaxSingleFlushes`.
void Flush::add_below(Fd dir) {
  const std::vector<std::string> names = list_dir(dir.get());
  entries_ += names.size();
  needs_syncfs_ |= entries_ > kMaxSingleFlushes;
  for (const std::string& name : names) {
    const auto status = needs_syncfs_ ? std::nullopt : stat_at(dir.get(), name);
    if (status && S_ISDIR(status->st_mode)) add_below(open_entry(dir.get(), name));
    if (status && S_ISREG(status->st_mode)) files_.push_back(open_entry(dir.get(), name));
  }
  files_.push_back(std::move(dir));
}

void Flush::run() const {
  if (needs_syncfs_) {
    sync_filesystem(*store_);
    return;
  }
  // Starting all the writes first lets one commit of the filesystem's journal serve them all.
  for (const Fd& file : files_) ::sync_file_range(file.get(), 0, 0, SYNC_FILE_RANGE_WRITE);
  for (const Fd& file : files_) check(::fsync(file.get()), kFlushing);
}

}  // namespace sandfork::store
