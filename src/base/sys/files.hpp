// File system calls relative to a directory descriptor, which may be `AT_FDCWD`.
#pragma once

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <sandfork/files.hpp>

#include "base/sys/fd.hpp"

namespace sandfork {

using Stat = struct stat;

struct Owner {
  uid_t uid = 0;
  gid_t gid = 0;
};

struct OpenHow {
  int flags = O_RDONLY;
  mode_t mode = 0;
  /// `RESOLVE_*` flags.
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
/// For small files. Returns nothing if the path is missing.
std::optional<std::string> read_file(int dir, const std::string& path);
/// For a file that must be new.
void create_file(int dir, const std::string& path, std::string_view bytes = {});
/// For the kernel's files, which exist already.
void write_setting(const std::string& path, std::string_view value);

/// As the unused sixth argument of `renameat2`, this takes a sandbox's rename straight to the
/// kernel.
inline constexpr std::uint32_t kDirectRename = 0x64697265;
/// `renameat2`, which a sandbox's init is never asked to help with. Init itself needs that.
int rename_directly(int from_dir, const std::string& from, int to_dir, const std::string& to,
                    unsigned flags = 0);

/// In no order, and without `.` and `..`.
std::vector<std::string> list_dir(int dir);

struct NewDirs {
  mode_t mode = 0755;
  std::optional<Owner> owner{};
  std::uint64_t resolve = 0;
};
/// `mkdir -p`, each step resolved from `dir` by the rules in `resolve`. Returns the directory.
Fd make_dirs(int dir, const std::string& path, const NewDirs& how = {});

struct PathParts {
  std::string parent;
  std::string leaf;
};
/// Ignores slashes at the end. The parent of a bare name is `.`, and the leaf of `/` is `.`.
PathParts split_path(std::string_view path);

/// Whether `name` can only mean an entry of the directory it is looked up in.
bool is_plain_name(std::string_view name);

}  // namespace sandfork
