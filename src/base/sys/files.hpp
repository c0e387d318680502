// Wraps the filesystem's calls. Paths are relative to a directory descriptor, or to `AT_FDCWD`.
#pragma once

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <sandfork/files.hpp>

#include "base/sys/fd.hpp"

namespace sandfork {

namespace fs = std::filesystem;

using Stat = struct stat;

struct Owner {
  uid_t uid = 0;
  gid_t gid = 0;
};

struct OpenHow {
  int flags = O_RDONLY;
  mode_t mode = 0;
  /// The `RESOLVE_*` flags of `openat2`.
  std::uint64_t resolve = 0;
};

/// On failure returns no descriptor and leaves `errno` set.
Fd try_open(int dir, const std::string& path, const OpenHow& how = {});
Fd open_at(int dir, const std::string& path, const OpenHow& how = {});
/// Returns no descriptor if the path is missing.
Fd open_if_exists(int dir, const std::string& path, const OpenHow& how = {});
Fd open_dir(int dir, const std::string& path, std::uint64_t resolve = 0);
/// Opens a regular file for reading. Refuses anything else, since a FIFO would block.
Fd open_regular(int dir, const std::string& path, std::uint64_t resolve = 0);

Stat stat_of(int fd);
/// Does not follow a last symlink. Returns nothing if the path leads nowhere.
std::optional<Stat> stat_at(int dir, const std::string& path);
FileType type_of(mode_t mode);
bool same_file(const Stat& a, const Stat& b);

/// Returns nothing if the path is missing.
std::optional<std::string> read_link(int dir, const std::string& path);
/// Reads a file of at most 16 MiB. Returns nothing if the path is missing.
std::optional<std::string> read_file(int dir, const std::string& path);
/// Reads a file of at most 16 MiB. Returns an empty text if the path is missing.
std::string read_or_empty(const std::string& path);
/// Reads a regular file, and fails if it is missing or has more than `limit` bytes.
std::string read_regular(const std::string& path, std::size_t limit);
/// Creates a file, and fails if it exists.
void create_file(int dir, const std::string& path, std::string_view bytes = {});
/// Writes to an existing file of the kernel's, such as one in /proc or in a cgroup.
void write_setting(const std::string& path, std::string_view value);

/// As the unused sixth argument of `renameat2`, this value makes a rename bypass rename assist.
inline constexpr std::uint32_t kDirectRename = 0x64697265;
/// Calls `renameat2` and bypasses rename assist, so that init does not wait for itself.
int rename_directly(int from_dir, const std::string& from, int to_dir, const std::string& to,
                    unsigned flags = 0);

/// Returns the names in a directory, in no order and without `.` and `..`.
std::vector<std::string> list_dir(int dir);

struct NewDirs {
  mode_t mode = 0755;
  std::optional<Owner> owner{};
  std::uint64_t resolve = 0;
};
/// Works like `mkdir -p`, resolving each step by the rules in `resolve`. Returns the directory.
Fd make_dirs(int dir, const std::string& path, const NewDirs& how = {});

struct PathParts {
  std::string parent;
  std::string leaf;
};
/// Ignores slashes at the end. The parent of a bare name is `.`, and the leaf of `/` is `.`.
PathParts split_path(std::string_view path);

/// Returns whether `name` can only mean an entry of the directory that it is looked up in.
bool is_plain_name(std::string_view name);

/// Returns whether `path` is `folder` or lies below it. It compares text, and follows no symlink.
inline bool is_within(const std::filesystem::path& path, const std::filesystem::path& folder) {
  const auto relative = path.lexically_normal().lexically_relative(folder.lexically_normal());
  return !relative.empty() && *relative.begin() != "..";
}

}  // namespace sandfork
