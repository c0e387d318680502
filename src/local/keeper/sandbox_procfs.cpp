#include "local/keeper/sandbox_procfs.hpp"

#include <algorithm>
#include <map>
#include <set>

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

/// The link in /proc to an open or mapped file has the mode with which the file was opened.
bool is_open_for_writing(const Procfs& proc, const std::string& link) {
  Stat status{};
  return ::fstatat(proc.fd(), link.c_str(), &status, AT_SYMLINK_NOFOLLOW) < 0 ||
         (status.st_mode & S_IWUSR) != 0;
}

void add_descriptors(const Procfs& proc, pid_t pid, dev_t device, snapshotter::OpenFiles& found) {
  for (const pid_t thread : proc.threads(pid)) {
    const std::vector<std::string> fds = proc.list(thread, "fd");
    for (const std::string& fd : fds) {
      const std::string link = std::to_string(thread) + "/fd/" + fd;
      Stat file{};
      if (::fstatat(proc.fd(), link.c_str(), &file, 0) < 0) continue;
      if (S_ISREG(file.st_mode) && file.st_dev == device && is_open_for_writing(proc, link))
        found.writable.push_back(file.st_ino);
      if (!S_ISSOCK(file.st_mode)) continue;
      const std::string info = proc.read(thread, "fdinfo/" + fd);
      if (parse_number<int>(value_of(info, "scm_fds:")) > 0) found.is_complete = false;
    }
    if (!fds.empty()) break;  // Threads share their descriptors, but one that has ended shows none.
  }
}

/// Adds the inodes of a process's writable shared mappings to `inodes`, and their paths to `paths`.
void add_mappings(const Procfs& proc, pid_t pid, std::string_view maps, std::set<ino_t>& inodes,
                  std::set<std::string>& paths) {
  for (const std::string_view line : split(maps, '\n')) {
    // A line is `RANGE rw-s OFFSET DEVICE INODE PATH`.
    const std::size_t mode = line.find(' ') + 1;
    const std::size_t path = line.find('/');
    if (path == std::string_view::npos || line[mode + 3] != 's') continue;
    // A read-only mapping may have been writable before an `mprotect`, if its file allows that.
    const std::string range(line.substr(0, mode - 1));
    if (line[mode + 1] != 'w' &&
        !is_open_for_writing(proc, std::to_string(pid) + "/map_files/" + range))
      continue;
    inodes.insert(parse_number<ino_t>(split(line, ' ').at(4)).value_or(0));
    paths.emplace(line.substr(path + 1));
  }
}

}  // namespace

snapshotter::OpenFiles find_open_files(const Procfs& proc, dev_t device, int upper) {
  snapshotter::OpenFiles found;
  std::set<ino_t> mapped;
  std::set<std::string> paths;
  for (const pid_t pid : proc.pids()) {
    if (pid == 1) continue;
    add_descriptors(proc, pid, device, found);
    const std::string maps = read_from_a_live_thread(proc, pid, "maps");
    add_mappings(proc, pid, maps, mapped, paths);
    // Only a process that has mapped the kernel's ring can have asynchronous writes in flight.
    if (maps.find("/[aio]") != std::string::npos) found.has_async_io = true;
  }
  // For a file that was copied up, overlayfs goes on showing the inode of the original.
  for (const std::string& path : paths) {
    for (const std::string& spelling : {path, replace_all(path, "\\012", "\n")}) {
      const Fd file = try_open(upper, spelling, {O_PATH, 0, RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS});
      if (file) mapped.insert(stat_of(file.get()).st_ino);
    }
  }
  found.mapped.assign(mapped.begin(), mapped.end());
  std::ranges::sort(found.writable);
  found.writable.erase(std::ranges::unique(found.writable).begin(), found.writable.end());
  return found;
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
