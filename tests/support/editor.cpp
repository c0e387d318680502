// A static program that changes the files under its working directory. Each line of stdin is one
// operation, and gets one line of output: `ok`, or the error. `describe` prints the whole tree.
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <functional>
#include <iostream>
#include <map>
#include <set>
#include <sstream>
#include <utility>
#include <vector>

namespace {

namespace fs = std::filesystem;

constexpr std::size_t kBlock = 4096;
/// Live snapshots keep a file of this size as block deltas.
constexpr std::size_t kLarge = std::size_t{5} << 20U;

struct File {
  File(const char* path, int flags) : fd(::open(path, flags | O_NOFOLLOW, 0644)) {}
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() {
    if (fd >= 0) ::close(fd);
  }

  int fd;
};

int result_of(long returned) { return returned < 0 ? -1 : 0; }

/// The file's time depends on the text alone, so that two runs agree.
int write_text(const char* path, const std::string& text, int flag) {
  const File file(path, O_WRONLY | O_CREAT | flag);
  if (file.fd < 0 || ::write(file.fd, text.data(), text.size()) < 0) return -1;
  const timespec time{1000, static_cast<long>(std::hash<std::string>()(text) % 1000)};
  const std::array times{time, time};
  return ::futimens(file.fd, times.data());
}

std::string describe_content(const fs::path& path, bool with_holes) {
  const File file(path.c_str(), O_RDONLY);
  std::string data(static_cast<std::size_t>(::lseek(file.fd, 0, SEEK_END)), '\0');
  if (::pread(file.fd, data.data(), data.size(), 0) != std::ssize(data)) return "unreadable";
  std::string text = data.size() < 100 ? data : std::to_string(std::hash<std::string>()(data));
  for (off_t end = 0, start = 0; with_holes && (start = ::lseek(file.fd, end, SEEK_DATA)) >= 0;) {
    end = ::lseek(file.fd, start, SEEK_HOLE);
    text += " " + std::to_string(start) + "-" + std::to_string(end);
  }
  return text;
}

/// `details` may have the words `times`, for those of directories and symlinks, and `holes`.
int describe(const std::string& details) {
  const bool with_times = details.find("times") != std::string::npos;
  const bool with_holes = details.find("holes") != std::string::npos;
  std::set<fs::path> paths;
  for (const auto& entry : fs::recursive_directory_iterator(".")) paths.insert(entry.path());
  for (const fs::path& path : paths) {
    struct stat status{};
    if (::lstat(path.c_str(), &status) < 0) return -1;
    std::array<char, 32> attribute{};
    ::lgetxattr(path.c_str(), "user.note", attribute.data(), attribute.size() - 1);
    std::ostringstream line;
    line << path << ' ' << std::oct << status.st_mode << std::dec << ' ' << attribute.data() << ' ';
    if (with_times || S_ISREG(status.st_mode)) line << status.st_mtim.tv_nsec << ' ';
    if (S_ISLNK(status.st_mode)) line << fs::read_symlink(path);
    if (S_ISREG(status.st_mode))
      line << status.st_nlink << ' ' << status.st_size << ' ' << describe_content(path, with_holes);
    std::cout << line.str() << '\n';
  }
  return 0;
}

/// Returns a block's offset in a large file. The number chooses it.
off_t offset_for(std::size_t number) {
  return static_cast<off_t>(number % (kLarge / kBlock) * kBlock);
}

/// Returns memory that suits a direct write, filled with a byte that the number chooses.
char* filled(std::size_t number, std::size_t size) {
  alignas(kBlock) static std::array<char, kLarge> buffer;
  std::memset(buffer.data(), static_cast<int>('a' + (number % 26)), size);
  return buffer.data();
}

/// The descriptors, mappings and asynchronous writes that outlast an operation.
struct Held {
  std::vector<int> files;
  std::vector<char*> mappings;
  aio_context_t context = 0;
  long in_flight = 0;
  std::size_t serial = 0;

  int open(const char* path) {
    const int fd = ::open(path, O_RDWR | O_NOFOLLOW);
    if (fd >= 0) files.push_back(fd);
    return result_of(fd);
  }

  int map(const char* path) {
    const File file(path, O_RDWR);
    void* mapped = ::mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_SHARED, file.fd, 0);
    if (mapped == MAP_FAILED) return -1;
    mappings.push_back(static_cast<char*>(mapped));
    return 0;
  }

  /// Writes in the ways of which the kernel reports nothing.
  int write_silently(std::size_t number) const {
    std::array<int, 2> ends{};
    if (::pipe(ends.data()) < 0) return -1;
    // A `read` into the mapping of a file that has become empty fails, and raises no SIGBUS.
    for (char* mapping : mappings) {
      if (::write(ends[1], filled(number, 1), 1) == 1) std::ignore = ::read(ends[0], mapping, 1);
    }
    for (const int fd : files) {
      off_t offset = 1;
      if (::write(ends[1], filled(number, 1), 1) == 1)
        ::splice(ends[0], nullptr, fd, &offset, 1, 0);
    }
    return ::close(ends[0]) | ::close(ends[1]);
  }

  /// Starts direct writes, each of other bytes, and closes the file meanwhile. With a count below
  /// 64, each covers most of a large file, and otherwise one block.
  int submit(const char* path, std::size_t count) {
    constexpr std::size_t kMost = 64;
    alignas(kBlock) static std::array<char, kLarge> bytes;
    const File file(path, O_WRONLY | O_DIRECT);
    if (file.fd < 0 || await() < 0) return -1;
    if (context == 0 && ::syscall(SYS_io_setup, kMost, &context) < 0) return -1;
    for (std::size_t at = 0; at < kLarge; at += kBlock)
      bytes.at(at) = static_cast<char>(++serial % 251);
    for (std::size_t index = 0; index <= count % kMost; ++index) {
      iocb request{};
      request.aio_lio_opcode = IOCB_CMD_PWRITE;
      request.aio_fildes = static_cast<std::uint32_t>(file.fd);
      request.aio_buf = reinterpret_cast<std::uintptr_t>(&bytes.at(index * kBlock));
      request.aio_nbytes = count < kMost ? kLarge - (kMost * kBlock) : kBlock;
      request.aio_offset = count < kMost ? 0 : offset_for(count + index);
      const iocb* pointer = &request;
      if (::syscall(SYS_io_submit, context, 1, &pointer) < 0) return -1;
      ++in_flight;
    }
    return 0;
  }

  int await() {
    for (io_event event{}; in_flight > 0;) {
      const long count = ::syscall(SYS_io_getevents, context, 1, 1, &event, nullptr);
      if (count < 0 && errno != EINTR) return -1;
      if (count > 0) --in_flight;
    }
    return 0;
  }

  int release() {
    for (const int fd : std::exchange(files, {})) ::close(fd);
    for (char* mapping : std::exchange(mappings, {})) ::munmap(mapping, 1);
    return 0;
  }
};

/// Looks up this many missing names, which the kernel remembers at the cost of other names.
int miss(const char* prefix, std::size_t count) {
  for (std::size_t index = 0; index < count; ++index) {
    if (::access((prefix + std::to_string(index)).c_str(), F_OK) == 0) return -1;
  }
  return 0;
}

/// Makes and removes this many links, each of which is an event of its own.
int flood(const char* path, std::size_t count) {
  if (write_text(path, "", O_TRUNC) < 0) return -1;
  for (std::size_t index = 0; index < count; ++index) {
    const std::string name = path + std::to_string(index);
    if (::link(path, name.c_str()) < 0 || ::unlink(name.c_str()) < 0) return -1;
  }
  return 0;
}

/// Writes the text into the block of a large file that its length chooses.
int mark(const char* path, const std::string& text) {
  const File file(path, O_WRONLY);
  return result_of(::pwrite(file.fd, text.data(), text.size(), offset_for(text.size())));
}

int drop_from_cache(const char* path) {
  const File file(path, O_RDONLY);
  return -::posix_fadvise(file.fd, 0, 0, POSIX_FADV_DONTNEED);
}

int remove_all(const char* path) {
  std::error_code error;
  fs::remove_all(path, error);
  errno = error.value();
  return error ? -1 : 0;
}

int apply(const std::string& operation, const char* path, const std::string& text) {
  static Held held;
  const char* other = text.c_str();
  const std::size_t number = std::strtoul(other, nullptr, 10);
  const auto write_at = [&](int flags, std::size_t size, off_t offset) {
    const File file(path, O_WRONLY | flags);
    return result_of(file.fd < 0 ? -1 : ::pwrite(file.fd, filled(number, size), size, offset));
  };
  const std::array times{timespec{0, UTIME_OMIT}, timespec{1000, static_cast<long>(number)}};
  constexpr int kPunch = FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE;
  const std::map<std::string, std::function<int()>> operations{
      {"write", [&] { return write_text(path, text, O_TRUNC); }},
      {"append", [&] { return write_text(path, text, O_APPEND); }},
      {"mkdir", [&] { return ::mkdir(path, 0755); }},
      {"link", [&] { return ::link(path, other); }},
      {"symlink", [&] { return ::symlink(other, path); }},
      {"chmod", [&] { return ::chmod(path, 0700 | (number % 0100)); }},
      {"touch", [&] { return ::utimensat(AT_FDCWD, path, times.data(), AT_SYMLINK_NOFOLLOW); }},
      {"note", [&] { return ::lsetxattr(path, "user.note", other, text.size(), 0); }},
      {"unnote", [&] { return ::lremovexattr(path, "user.note"); }},
      {"rename", [&] { return ::rename(path, other); }},
      {"exchange", [&] { return ::renameat2(AT_FDCWD, path, AT_FDCWD, other, RENAME_EXCHANGE); }},
      {"remove", [&] { return remove_all(path); }},
      {"access", [&] { return ::access(path, F_OK); }},
      {"fill", [&] { return write_at(O_CREAT, kLarge, 0); }},
      {"patch", [&] { return write_at(0, number % (3 * kBlock), offset_for(number) + 5); }},
      {"mark", [&] { return mark(path, text); }},
      {"direct", [&] { return write_at(O_DIRECT, kBlock, offset_for(number)); }},
      {"resize", [&] { return ::truncate(path, static_cast<off_t>(kLarge + number - 50'000)); }},
      {"punch",
       [&] { return ::fallocate(File(path, O_WRONLY).fd, kPunch, offset_for(number), 9000); }},
      {"uncache", [&] { return drop_from_cache(path); }},
      {"open", [&] { return held.open(path); }},
      {"map", [&] { return held.map(path); }},
      {"poke", [&] { return held.write_silently(number); }},
      {"release", [&] { return held.release(); }},
      {"submit", [&] { return held.submit(path, number); }},
      {"await", [&] { return held.await(); }},
      {"miss", [&] { return miss(path, number); }},
      {"flood", [&] { return flood(path, number); }},
      {"print", [&] { return std::cout << path << '\n' ? 0 : -1; }},
      {"describe", [&] { return describe(path); }}};
  return operations.at(operation)();
}

}  // namespace

int main() {  // NOLINT(bugprone-exception-escape)
  ::umask(022);
  for (std::string line; std::getline(std::cin, line);) {
    std::string operation;
    std::string path;
    std::string other;
    std::istringstream(line) >> operation >> path >> other;
    std::cout << (apply(operation, path.c_str(), other) == 0 ? "ok" : ::strerrorname_np(errno))
              << '\n'
              << std::flush;
  }
}
