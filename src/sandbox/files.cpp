#include <algorithm>
#include <limits>

#include <sandfork/files.hpp>

#include "base/errors.hpp"
#include "sandbox/state.hpp"
#include "sandbox/validate.hpp"

namespace sandfork {
namespace {

constexpr std::uint64_t kMaxWholeRead = std::uint64_t{1} << 30U;

/// Calls `action` with the driver and the absolute form of `path`.
template <class Action>
auto on_path(const SandboxState& sandbox, std::string_view operation, const std::string& path,
             const Action& action) {
  return sandbox.use(
      operation, [&] { return action(sandbox.driver->files(), absolute_path(sandbox.cwd, path)); });
}

}  // namespace

Files::Files(std::shared_ptr<SandboxState> sandbox) : sandbox_(std::move(sandbox)) {}

std::string Files::read(const std::string& path) const {
  std::string content;
  on_path(*sandbox_, "files.read", path, [&](FilesDriver& files, const std::string& full) {
    files.read(full, [&](std::string_view bytes) { content += bytes; }, kMaxWholeRead);
  });
  return content;
}

void Files::read(const std::string& path, const Sink& sink) const {
  on_path(*sandbox_, "files.read", path, [&](FilesDriver& files, const std::string& full) {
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
  on_path(*sandbox_, "files.write", path, [&](FilesDriver& files, const std::string& full) {
    if (options.mode.value_or(0) > 07777) {
      fail(ErrorCode::invalid_input, "a mode is permission bits, at most 07777");
    }
    files.write(full, source, options);
  });
}

std::vector<FileInfo> Files::list(const std::string& path) const {
  auto entries = on_path(*sandbox_, "files.list", path, std::mem_fn(&FilesDriver::list));
  std::ranges::sort(entries, {}, &FileInfo::name);
  return entries;
}

FileInfo Files::stat(const std::string& path) const {
  return on_path(*sandbox_, "files.stat", path, [&](FilesDriver& files, const std::string& full) {
    auto info = files.stat(full);
    if (!info) fail_errno("stat", full, ENOENT);
    return std::move(*info);
  });
}

bool Files::exists(const std::string& path) const {
  return on_path(*sandbox_, "files.exists", path, std::mem_fn(&FilesDriver::stat)).has_value();
}

void Files::mkdir(const std::string& path) const {
  on_path(*sandbox_, "files.mkdir", path, std::mem_fn(&FilesDriver::mkdir));
}

void Files::move(const std::string& from, const std::string& to) const {
  on_path(*sandbox_, "files.move", from, [&](FilesDriver& files, const std::string& full) {
    files.move(full, absolute_path(sandbox_->cwd, to));
  });
}

void Files::remove(const std::string& path, const RemoveOptions& options) const {
  on_path(*sandbox_, "files.remove", path,
          [&](FilesDriver& files, const std::string& full) { files.remove(full, options); });
}

void Files::upload(const std::filesystem::path& from, const std::string& to) const {
  on_path(*sandbox_, "files.upload", to, [&](FilesDriver& files, const std::string& full) {
    validate_path(from);
    files.upload(from, full);
  });
}

void Files::download(const std::string& from, const std::filesystem::path& to) const {
  on_path(*sandbox_, "files.download", from, [&](FilesDriver& files, const std::string& full) {
    validate_path(to);
    files.download(full, to);
  });
}

}  // namespace sandfork
