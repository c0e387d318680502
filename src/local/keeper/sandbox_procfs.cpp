#include "local/keeper/sandbox_procfs.hpp"

#include <cstdlib>
#include <map>

#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "base/text/strings.hpp"

namespace sandfork::keeper {
namespace {

/// A process whose first thread has ended shows its memory only under the others.
std::string read_from_a_live_thread(const Procfs& proc, pid_t pid, const std::string& file) {
  std::string text = proc.read(pid, file);
  for (const pid_t thread : text.empty() ? proc.threads(pid) : std::vector<pid_t>()) {
    if (text.empty()) text = proc.read(thread, file);
  }
  return text;
}

/// Returns the descriptors that a process has open for direct writes, as paths relative to /proc.
std::vector<std::string> direct_descriptors(const Procfs& proc, pid_t pid) {
  std::vector<std::string> paths;
  for (const pid_t thread : proc.threads(pid)) {
    const std::vector<std::string> fds = proc.list(thread, "fd");
    for (const std::string& fd : fds) {
      const std::string info = proc.read(thread, "fdinfo/" + fd);
      const long flags = std::strtol(std::string(value_of(info, "flags:")).c_str(), nullptr, 8);
      if ((flags & O_DIRECT) != 0 && (flags & O_ACCMODE) != O_RDONLY)
        paths.push_back(std::to_string(thread) + "/fd/" + fd);
    }
    if (!fds.empty()) break;  // Threads share their descriptors, but one that has ended shows none.
  }
  return paths;
}

}  // namespace

std::set<ino_t> find_untimed_files(const Procfs& proc, int upper) {
  std::set<ino_t> inodes;
  std::set<std::string> paths;
  for (const pid_t pid : proc.pids()) {
    const std::string maps = read_from_a_live_thread(proc, pid, "maps");
    for (const std::string_view line : split(maps, '\n')) {
      // A line is `RANGE rw-s OFFSET DEVICE INODE PATH`. A read-only shared mapping counts too,
      // since it may have been writable before an `mprotect`.
      const std::size_t mode = line.find(' ') + 1;
      const std::size_t path = line.find('/');
      if (path == std::string_view::npos || line[mode + 3] != 's') continue;
      inodes.insert(parse_number<ino_t>(split(line, ' ').at(4)).value_or(0));
      paths.emplace(line.substr(path + 1));
    }
    // Only a process that has mapped the kernel's ring can have asynchronous writes in flight.
    if (maps.find("/[aio]") == std::string::npos) continue;
    for (const std::string& link : direct_descriptors(proc, pid)) {
      succeeds([&] { paths.insert(read_link(proc.fd(), link).value_or("/").substr(1)); });
    }
  }
  // For a file that was copied up, overlayfs goes on showing the inode of the original.
  for (const std::string& path : paths) {
    for (const std::string& spelling : {path, replace_all(path, "\\012", "\n")}) {
      const Fd file = try_open(upper, spelling, {O_PATH, 0, RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS});
      if (file) inodes.insert(stat_of(file.get()).st_ino);
    }
  }
  inodes.erase(0);
  return inodes;
}

Usage count_processes(const Procfs& proc) {
  Usage usage;
  for (const auto& [pid, status] : proc.all()) {
    usage.cpu_time += status.cpu_time;
    usage.pids += status.threads;
  }
  return usage;
}

MemoryUse measure_memory(const Procfs& proc) {
  MemoryUse use;
  std::uint64_t most = 0;
  for (const pid_t pid : proc.pids()) {
    const std::string totals = read_from_a_live_thread(proc, pid, "smaps_rollup");
    std::uint64_t bytes = 0;
    for (const char* key : {"Pss_Anon:", "Pss_Shmem:", "SwapPss:"}) {
      bytes += parse_number<std::uint64_t>(value_of(totals, key)).value_or(0) << 10U;
    }
    use.bytes += bytes;
    if (pid == 1 || bytes <= most) continue;
    most = bytes;
    use.largest = pid;
  }
  return use;
}

std::uint64_t resident_bytes(const Procfs& proc) {
  std::uint64_t bytes = 0;
  for (const auto& [pid, status] : proc.all()) {
    const bool is_hidden =
        status.resident_bytes == 0 && status.threads > 1;  // Its first thread has ended.
    if (is_hidden) return UINT64_MAX;
    bytes += status.resident_bytes;
  }
  return bytes;
}

std::uint64_t bytes_in_deleted_files(const Procfs& proc, dev_t device) {
  std::map<ino_t, std::uint64_t> files;
  for (const pid_t pid : proc.pids()) {
    for (const std::string& fd : proc.list(pid, "fd")) {
      Stat status{};
      const std::string path = std::to_string(pid) + "/fd/" + fd;
      if (::fstatat(proc.fd(), path.c_str(), &status, 0) == 0 && status.st_dev == device &&
          status.st_nlink == 0) {
        files[status.st_ino] = static_cast<std::uint64_t>(status.st_blocks) * S_BLKSIZE;
      }
    }
  }
  std::uint64_t bytes = 0;
  for (const auto& [inode, size] : files) bytes += size;
  return bytes;
}

}  // namespace sandfork::keeper
