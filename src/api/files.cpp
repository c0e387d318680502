// Implements `Files` and `Watch`: each call checks its arguments, and passes them to the driver.
#include <algorithm>
#include <limits>

#include <sandfork/files.hpp>

#include "api/state.hpp"
#include "api/values/validate.hpp"
#include "base/errors.hpp"
#include "base/text/strings.hpp"

namespace sandfork {
namespace {

constexpr std::uint64_t kMaxWholeRead = std::uint64_t{1} << 30U;

}  // namespace

Watch::Watch(std::shared_ptr<SandboxState> sandbox, std::unique_ptr<WatchDriver> driver)
    : sandbox_(std::move(sandbox)), driver_(std::move(driver)) {}
Watch::Watch(Watch&& other) noexcept = default;
Watch& Watch::operator=(Watch&& other) noexcept {
  // The old driver goes first, since it may refer to the old sandbox.
  driver_ = std::move(other.driver_);
  sandbox_ = std::move(other.sandbox_);
  return *this;
}
Watch::~Watch() = default;

std::vector<FileEvent> Watch::read(const ReadOptions& options) {
  if (!driver_) fail_input("this watch was moved from");
  return sandbox_->call("watch.read", [&] { return driver_->next(options); });
}

/// Calls `action` with the driver and the absolute form of `path`.
template <class Action>
auto Files::on_path(std::string_view operation, const std::string& path,
                    const Action& action) const {
  return sandbox_->use(operation, [&] {
    return action(driver_ ? *driver_ : sandbox_->driver->files(),
                  absolute_path(sandbox_->cwd, path));
  });
}

Files::Files(std::shared_ptr<SandboxState> sandbox) : sandbox_(std::move(sandbox)) {}

std::string Files::read(const std::string& path) const {
  std::string content;
  on_path("files.read", path, [&](FilesDriver& files, const std::string& full) {
    files.read(full, [&](std::string_view bytes) { content += bytes; }, kMaxWholeRead);
  });
  return content;
}

void Files::read(const std::string& path, const Sink& sink) const {
  on_path("files.read", path, [&](FilesDriver& files, const std::string& full) {
    files.read(full, sink, std::numeric_limits<std::uint64_t>::max());
  });
}

void Files::write(const std::string& path, std::string_view bytes,
                  const WriteOptions& options) const {
  const Source source = [&](std::span<char> buffer) {
    const std::size_t count = bytes.copy(buffer.data(), buffer.size());
    bytes.remove_prefix(count);
    return count;
  };
  write(path, source, options);
}

void Files::write(const std::string& path, const Source& source,
                  const WriteOptions& options) const {
  on_path("files.write", path, [&](FilesDriver& files, const std::string& full) {
    if (options.mode.value_or(0) > 07777) {
      fail_input("a mode is permission bits, at most 07777");
    }
    for (const auto& attribute : options.attributes.value_or(Attributes())) {
      const std::string& name = attribute.first;
      if (name.empty() || name.find('\0') != std::string::npos || name.starts_with("overlay."))
        fail_input(quote(name) + " cannot be the name of an attribute");
    }
    files.write(full, source, options);
  });
}

std::vector<FileInfo> Files::list(const std::string& path) const {
  auto entries = on_path("files.list", path, std::mem_fn(&FilesDriver::list));
  std::ranges::sort(entries, {}, &FileInfo::name);
  return entries;
}

FileInfo Files::stat(const std::string& path) const {
  return on_path("files.stat", path, [&](FilesDriver& files, const std::string& full) {
    auto info = files.stat(full);
    if (!info) fail_errno("stat", full, ENOENT);
    return std::move(*info);
  });
}

bool Files::exists(const std::string& path) const {
  return on_path("files.exists", path, std::mem_fn(&FilesDriver::stat)).has_value();
}

void Files::mkdir(const std::string& path) const {
  on_path("files.mkdir", path, std::mem_fn(&FilesDriver::mkdir));
}

void Files::move(const std::string& from, const std::string& to) const {
  on_path("files.move", from, [&](FilesDriver& files, const std::string& full) {
    files.move(full, absolute_path(sandbox_->cwd, to));
  });
}

void Files::remove(const std::string& path, const RemoveOptions& options) const {
  on_path("files.remove", path,
          [&](FilesDriver& files, const std::string& full) { files.remove(full, options); });
}

void Files::upload(const std::filesystem::path& from, const std::string& to) const {
  on_path("files.upload", to, [&](FilesDriver& files, const std::string& full) {
    validate_path(from);
    files.upload(from, full);
  });
}

void Files::download(const std::string& from, const std::filesystem::path& to) const {
  on_path("files.download", from, [&](FilesDriver& files, const std::string& full) {
    validate_path(to);
    files.download(full, to);
  });
}

Watch Files::watch(const std::string& path, const WatchOptions& options) const {
  return on_path("files.watch", path, [&](FilesDriver& files, const std::string& full) {
    return Watch(sandbox_, files.watch(full, options));
  });
}

Files Files::owned_by(const std::string& user) const {
  return sandbox_->call("files.owned_by", [&] {
    validate_user(user);
    Files files(sandbox_);
    files.driver_ = sandbox_->driver->files().owned_by(user);
    return files;
  });
}

}  // namespace sandfork
