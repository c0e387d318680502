// Reading, writing, copying and watching the files of a sandbox.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <sandfork/process.hpp>
#include <sandfork/types.hpp>

namespace sandfork {

class FilesDriver;
class WatchDriver;
struct SandboxState;

/// A file's extended attributes of the namespace `user.`, without that prefix.
using Attributes = std::map<std::string, std::string>;

enum class FileType { file, directory, symlink, other };

std::string_view to_string(FileType type);

struct FileInfo {
  std::string name{};
  FileType type = FileType::other;
  std::uint64_t size = 0;
  /// Permission bits, such as 0644.
  std::uint32_t mode = 0;
  std::uint32_t uid = 0;
  std::uint32_t gid = 0;
  Time modified{};
  /// What a symlink holds.
  std::string link_target{};
  Attributes attributes{};
};

struct WriteOptions {
  /// The permission bits. Default: those of the file being replaced, or 0644.
  std::optional<std::uint32_t> mode{};
  /// The extended attributes. Default: those of the file being replaced.
  std::optional<Attributes> attributes{};
};

struct RemoveOptions {
  bool recursive = false;
};

struct WatchOptions {
  bool recursive = false;
};

struct FileEvent {
  /// A move is reported as `moved_away` and then `created`, and `Files::write` as `created` and
  /// then `written`.
  enum class Kind : std::uint8_t { created, written, removed, moved_away, attributes };
  Kind kind = Kind::created;
  /// The path, relative to the watched directory. `.` is that directory, after which no more events
  /// come.
  std::string path{};

  bool operator==(const FileEvent&) const = default;
};

/// A watch on a directory. It ends with this handle, and until then the sandbox is not idle.
class Watch {
 public:
  Watch(Watch&& other) noexcept;
  Watch& operator=(Watch&& other) noexcept;
  ~Watch();

  /// Waits for at least one event. Fails with `exhausted` if some were lost because nobody read
  /// them.
  std::vector<FileEvent> read(const ReadOptions& options = {});

 private:
  friend class Files;
  Watch(std::shared_ptr<SandboxState> sandbox, std::unique_ptr<WatchDriver> driver);

  std::shared_ptr<SandboxState> sandbox_;
  std::unique_ptr<WatchDriver> driver_;
};

/// The files that a sandbox's commands see. A relative path starts at the sandbox's `cwd`, and
/// symlinks resolve inside the sandbox. Calls have the rights of the sandbox's root; what they
/// create belongs to the sandbox's user. Calls that create something create its missing parents.
class Files {
 public:
  /// Refuses a file over 1 GiB; the streaming form has no limit.
  std::string read(const std::string& path) const;
  void read(const std::string& path, const Sink& sink) const;

  /// Replaces the file in one step: if the call fails, the old content is still there.
  void write(const std::string& path, std::string_view bytes,
             const WriteOptions& options = {}) const;
  void write(const std::string& path, const Source& source, const WriteOptions& options = {}) const;

  /// Lists a directory, sorted by the bytes of the names. Symlinks among the entries are not
  /// followed.
  std::vector<FileInfo> list(const std::string& path) const;
  /// `stat` and `exists` look at a symlink itself, unless the path ends with `/`.
  FileInfo stat(const std::string& path) const;
  bool exists(const std::string& path) const;

  /// Succeeds if the directory is already there.
  void mkdir(const std::string& path) const;
  /// Renames, replacing a file or an empty directory at `to`.
  void move(const std::string& from, const std::string& to) const;
  /// Succeeds if the path is already gone. Removes a symlink, not what it points to.
  void remove(const std::string& path, const RemoveOptions& options = {}) const;

  /// `upload` and `download` make `to` a copy of the file or tree at `from`, merging directories.
  /// They keep modes, modification times, symlinks, hard links and holes, and leave out sockets. A
  /// file that an upload replaces keeps its owner.
  void upload(const std::filesystem::path& from, const std::string& to) const;
  /// A download writes through no symlink at or below `to`, replaces no device, applies the umask,
  /// and drops setuid and setgid bits.
  void download(const std::string& from, const std::filesystem::path& to) const;

  /// Reports the changes in a directory from now on.
  [[nodiscard]] Watch watch(const std::string& path, const WatchOptions& options = {}) const;

  /// Returns a `Files` whose new files belong to this user, who is named as in `RunOptions`.
  Files owned_by(const std::string& user) const;

 private:
  friend class Sandbox;
  explicit Files(std::shared_ptr<SandboxState> sandbox);

  template <class Action>
  auto on_path(std::string_view operation, const std::string& path, const Action& action) const;

  std::shared_ptr<SandboxState> sandbox_;
  /// Null if the sandbox's own driver is used.
  std::shared_ptr<FilesDriver> driver_;
};

}  // namespace sandfork
