#include "base/sys/procfs.hpp"

#include <unistd.h>

#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "base/sys/process.hpp"
#include "base/text/strings.hpp"
#include "base/wait.hpp"

namespace sandfork {
namespace {

std::vector<pid_t> numbers_among(const std::vector<std::string>& names) {
  std::vector<pid_t> ids;
  for (const std::string& name : names) {
    if (const auto id = parse_number<pid_t>(name)) ids.push_back(*id);
  }
  return ids;
}

}  // namespace

Procfs::Procfs() : dir_(open_dir(AT_FDCWD, "/proc")) {}

std::string Procfs::read(pid_t id, const std::string& file) const {
  return unless_error(ErrorCode::not_found, [&] {
    return read_file(fd(), std::to_string(id) + "/" + file).value_or("");
  });
}

std::vector<std::string> Procfs::list(pid_t id, const std::string& folder) const {
  return unless_error(ErrorCode::not_found, [&] {
    return list_dir(open_dir(fd(), std::to_string(id) + "/" + folder).get());
  });
}

std::vector<pid_t> Procfs::pids() const { return numbers_among(list_dir(fd())); }

std::vector<pid_t> Procfs::threads(pid_t pid) const { return numbers_among(list(pid, "task")); }

std::optional<ProcessStatus> Procfs::status(pid_t pid) const {
  const std::string line = read(pid, "stat");
  if (line.empty()) return std::nullopt;
  // The name, in brackets, may hold anything. The first field after it is number 3.
  const auto fields = split(std::string_view(line).substr(line.rfind(')') + 2), ' ');
  const auto field = [&](std::size_t number) {
    return parse_number<std::uint64_t>(fields.at(number - 3)).value_or(0);
  };
  const auto ticks = static_cast<std::int64_t>(field(14) + field(15) + field(16) + field(17));
  return ProcessStatus{
      .parent = static_cast<pid_t>(field(4)),
      .group = static_cast<pid_t>(field(5)),
      .cpu_time = std::chrono::milliseconds(ticks * std::milli::den / ::sysconf(_SC_CLK_TCK)),
      .threads = static_cast<std::uint32_t>(field(20)),
      .started = field(22),
      .resident_bytes = field(24) * static_cast<std::uint64_t>(::getpagesize())};
}

std::map<pid_t, ProcessStatus> Procfs::all() const {
  std::map<pid_t, ProcessStatus> processes;
  for (const pid_t pid : pids()) {
    if (const auto found = status(pid)) processes[pid] = *found;
  }
  return processes;
}

std::string_view value_of(std::string_view text, std::string_view key) {
  for (std::string_view line : split(text, '\n')) {
    if (!line.starts_with(key)) continue;
    const std::size_t start = line.find_first_not_of(" \t", key.size());
    if (start == key.size() || start == std::string_view::npos) continue;
    line.remove_prefix(start);
    return line.substr(0, line.find_first_of(" \t"));
  }
  return {};
}

const std::string& boot_id() {
  static const std::string id = [] {
    const std::string path = "/proc/sys/kernel/random/boot_id";
    const std::string line = read_all(open_at(AT_FDCWD, path).get(), 64, path);
    return line.substr(0, line.find('\n'));
  }();
  return id;
}

ProcessIdentity identify(pid_t pid) {
  const auto status = Procfs().status(pid);
  if (!status)
    fail(ErrorCode::unsupported, "/proc does not show the process " + std::to_string(pid));
  return {boot_id(), pid, status->started};
}

Fd open_process(const ProcessIdentity& identity) {
  const auto is_it = [&] {
    const auto status = Procfs().status(identity.pid);
    return status && status->started == identity.started;
  };
  // Check before opening too, since the id may be a thread's by now, which cannot be opened.
  if (identity.boot != boot_id() || !is_it()) return {};
  Fd process = open_process(identity.pid);
  return is_it() ? std::move(process) : Fd();
}

bool is_running(const ProcessIdentity& identity) {
  const Fd process = open_process(identity);
  return process && !is_ready(process.get(), POLLIN);
}

}  // namespace sandfork
