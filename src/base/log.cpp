#include "base/log.hpp"

#include <sys/prctl.h>
#include <unistd.h>

#include <array>
#include <mutex>

#include "base/errors.hpp"
#include "base/sys/atomic_write.hpp"
#include "base/sys/files.hpp"
#include "base/text/quantities.hpp"
#include "base/text/strings.hpp"

namespace sandfork {
namespace {

constexpr std::size_t kMaxLogMessage = 2000;

struct LogSettings {
  std::string home{};
  bool uses_stderr = false;
  std::string subject{};
};

/// Applies `change` to this process's settings, and returns a copy of them.
LogSettings log_settings(const std::function<void(LogSettings&)>& change = {}) {
  // The mutex and settings are never destroyed, since threads may log while the process exits.
  static auto& mutex = *new std::mutex;
  static auto& settings = *new LogSettings;
  const std::scoped_lock lock(mutex);
  if (change) change(settings);
  return settings;
}

/// Copies the lines instead of renaming the file, because running helpers hold it open.
void rotate_log(int log) {
  const auto path = read_link(AT_FDCWD, proc_path(log));
  const Fd lines = open_regular(AT_FDCWD, path.value_or(""));
  const auto [folder, name] = split_path(path.value_or(""));
  std::string text(kMaxLogSize * 2, '\0');
  text.resize(
      static_cast<std::size_t>(check(::read(lines.get(), text.data(), text.size()), "read")));
  const Fd dir = open_dir(AT_FDCWD, folder);
  Replacement older(dir.get(), name + ".1");
  const Fd copy = open_at(dir.get(), older.temporary(), {O_WRONLY | O_CREAT | O_EXCL, 0600});
  write_all(copy.get(), text, name);
  older.commit();
  check(::ftruncate(log, 0), "empty the log");
}

/// A relay has no right to rotate the log, so it may write until the log has twice its usual size.
bool make_room_in_log(int log) {
  const auto size = static_cast<std::size_t>(stat_of(log).st_size);
  return size < kMaxLogSize || succeeds([&] { rotate_log(log); }) || size < kMaxLogSize * 2;
}

std::string log_line(const std::string& subject, std::string_view message) {
  std::array<char, 16> program{};
  ::prctl(PR_GET_NAME, program.data());
  return format_time(std::chrono::system_clock::now()) + " " + printable(program.data()) + "[" +
         std::to_string(::getpid()) + "] " + (subject.empty() ? "" : subject + ": ") +
         printable(message.substr(0, kMaxLogMessage)) + "\n";
}

}  // namespace

std::string log_path(const std::string& home) { return home + "/log"; }

void log_to_store(const std::string& home) {
  log_settings([&](LogSettings& settings) { settings.home = home; });
}

void log_to_stderr() {
  log_settings([](LogSettings& settings) { settings.uses_stderr = true; });
}

void set_log_subject(const std::string& sandbox_id) {
  log_settings([&](LogSettings& settings) { settings.subject = sandbox_id; });
}

std::string log_subject() { return log_settings().subject; }

Fd open_log(const std::string& home) {
  const OpenHow appending{O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW, 0600};
  Fd log = home.empty() ? Fd() : try_open(AT_FDCWD, log_path(home), appending);
  if (log && make_room_in_log(log.get())) return log;
  return open_at(AT_FDCWD, "/dev/null", {.flags = O_WRONLY});
}

Fd open_log() { return open_log(log_settings().home); }

void write_log(std::string_view message) noexcept {
  const int saved_errno = errno;
  succeeds([&] {
    const LogSettings settings = log_settings();
    if (!settings.uses_stderr && settings.home.empty()) return;
    const Fd log = settings.uses_stderr ? duplicate(STDERR_FILENO) : open_log(settings.home);
    if (make_room_in_log(log.get()))
      write_all(log.get(), log_line(settings.subject, message), "the log");
  });
  errno = saved_errno;
}

}  // namespace sandfork
