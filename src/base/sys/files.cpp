#include "base/sys/files.hpp"

#include <dirent.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <memory>

#include <climits>

#include "base/errors.hpp"
#include "base/text/strings.hpp"

namespace sandfork {

Fd try_open(int dir, const std::string& path, const OpenHow& how) {
  const open_how request{.flags = static_cast<unsigned>(how.flags | O_CLOEXEC),
                         .mode = how.mode,
                         .resolve = how.resolve};
  // EAGAIN means that a rename raced with the lookup. Tries are limited, as a sandbox can go on.
  constexpr int kAttempts = 64;
  for (int attempt = 1;; ++attempt) {
    const long fd = ::syscall(SYS_openat2, dir, path.c_str(), &request, sizeof request);
    const bool again = fd < 0 && (errno == EINTR || (errno == EAGAIN && attempt < kAttempts));
    if (!again) return Fd(static_cast<int>(fd));
  }
}

Fd open_at(int dir, const std::string& path, const OpenHow& how) {
  Fd fd = try_open(dir, path, how);
  check(fd.get(), "open", path);
  return fd;
}

Fd open_if_exists(int dir, const std::string& path, const OpenHow& how) {
  Fd fd = try_open(dir, path, how);
  check_unless(ENOENT, fd.get(), "open", path);
  return fd;
}

Fd open_dir(int dir, const std::string& path, std::uint64_t resolve) {
  return open_at(dir, path, {.flags = O_RDONLY | O_DIRECTORY, .resolve = resolve});
}

Fd open_regular(int dir, const std::string& path, std::uint64_t resolve) {
  Fd fd = open_at(dir, path, {.flags = O_RDONLY | O_NONBLOCK | O_NOCTTY, .resolve = resolve});
  const mode_t mode = stat_of(fd.get()).st_mode;
  if (S_ISDIR(mode)) fail_errno("read", path, EISDIR);
  if (!S_ISREG(mode)) fail_input(quote(path) + " is not a regular file");
  return fd;
}

Stat stat_of(int fd) {
  Stat status{};
  check(::fstat(fd, &status), "stat an open file");
  return status;
}

std::optional<Stat> stat_at(int dir, const std::string& path) {
  Stat status{};
  if (::fstatat(dir, path.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0) return status;
  if (errno != ENOENT && errno != ENOTDIR) fail_errno("stat", path);
  return std::nullopt;
}

FileType type_of(mode_t mode) {
  if (S_ISREG(mode)) return FileType::file;
  if (S_ISDIR(mode)) return FileType::directory;
  return S_ISLNK(mode) ? FileType::symlink : FileType::other;
}

bool same_file(const Stat& a, const Stat& b) {
  return a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

std::optional<std::string> read_link(int dir, const std::string& path) {
  std::array<char, PATH_MAX> buffer{};
  const ssize_t length = ::readlinkat(dir, path.c_str(), buffer.data(), buffer.size());
  if (!check_unless(ENOENT, length, "read the link", path)) return std::nullopt;
  return std::string(buffer.data(), static_cast<std::size_t>(length));
}

std::optional<std::string> read_file(int dir, const std::string& path) {
  constexpr std::size_t kLongest = std::size_t{16} << 20U;
  const Fd fd = open_if_exists(dir, path, {.flags = O_RDONLY | O_NONBLOCK | O_NOCTTY});
  if (!fd) return std::nullopt;
  return read_all(fd.get(), kLongest, path);
}

std::string read_or_empty(const std::string& path) {
  return read_file(AT_FDCWD, path).value_or("");
}

std::string read_regular(const std::string& path, std::size_t limit) {
  return read_all(open_regular(AT_FDCWD, path).get(), limit, path);
}

void create_file(int dir, const std::string& path, std::string_view bytes) {
  const Fd fd = open_at(dir, path, {.flags = O_WRONLY | O_CREAT | O_EXCL, .mode = 0644});
  write_all(fd.get(), bytes, path);
}

void write_setting(const std::string& path, std::string_view value) {
  write_all(open_at(AT_FDCWD, path, {.flags = O_WRONLY}).get(), value, path);
}

int rename_directly(int from_dir, const std::string& from, int to_dir, const std::string& to,
                    unsigned flags) {
  return static_cast<int>(
      ::syscall(SYS_renameat2, from_dir, from.c_str(), to_dir, to.c_str(), flags, kDirectRename));
}

std::vector<std::string> list_dir(int dir) {
  // Open the directory again, so that the caller's descriptor keeps its position.
  Fd reopened = open_dir(dir, ".");
  const auto close = [](DIR* stream) { ::closedir(stream); };
  const std::unique_ptr<DIR, decltype(close)> stream(::fdopendir(reopened.get()));
  if (!stream) fail_errno("list a directory");
  reopened.release();

  std::vector<std::string> names;
  for (;;) {
    errno = 0;
    const dirent* entry = ::readdir(stream.get());
    if (entry == nullptr) break;
    if (is_plain_name(entry->d_name)) names.emplace_back(entry->d_name);
  }
  if (errno != 0) fail_errno("list a directory");
  return names;
}

Fd make_dirs(int dir, const std::string& path, const NewDirs& how) {
  const OpenHow as_dir{.flags = O_PATH | O_DIRECTORY, .resolve = how.resolve};
  std::vector<std::string> missing;
  std::string nearest = path;
  Fd found = open_if_exists(dir, nearest, as_dir);
  while (!found) {
    std::string parent = split_path(nearest).parent;
    if (parent == nearest) fail_errno("open", nearest, ENOENT);
    missing.push_back(std::exchange(nearest, std::move(parent)));
    found = open_if_exists(dir, nearest, as_dir);
  }
  for (; !missing.empty(); missing.pop_back()) {
    const std::string& step = missing.back();
    const std::string leaf = split_path(step).leaf;
    const bool made = check_unless(EEXIST, ::mkdirat(found.get(), leaf.c_str(), how.mode),
                                   "make the directory", step);
    found = open_at(dir, step, as_dir);
    if (made && how.owner) {
      check(::fchownat(found.get(), "", how.owner->uid, how.owner->gid, AT_EMPTY_PATH),
            "set the owner of", step);
    }
  }
  return found;
}

PathParts split_path(std::string_view path) {
  const std::size_t last = path.find_last_not_of('/');
  if (last == std::string_view::npos) return {"/", "."};
  path = path.substr(0, last + 1);
  const std::size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return {".", std::string(path)};
  return {std::string(path.substr(0, slash == 0 ? 1 : slash)), std::string(path.substr(slash + 1))};
}

bool is_plain_name(std::string_view name) {
  return !name.empty() && name != "." && name != ".." && name.size() <= NAME_MAX &&
         name.find_first_of(std::string_view("/\0", 2)) == std::string_view::npos;
}

}  // namespace sandfork
