#include "local/snapshotter/fanotify.hpp"

#include <sys/fanotify.h>
#include <sys/ioctl.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <array>
#include <cstring>

#include "base/errors.hpp"
#include "base/text/strings.hpp"

namespace sandfork::snapshotter {
namespace {

/// Closing counts as a change, because `splice` and writes through a mapping cause no other event.
constexpr std::uint64_t kFileChanges = FAN_MODIFY | FAN_ATTRIB | FAN_CLOSE_WRITE;
constexpr std::uint64_t kEntryChanges = FAN_CREATE | FAN_DELETE | FAN_MOVE;
constexpr std::uint64_t kDirectoryMask =
    kFileChanges | kEntryChanges | FAN_ONDIR | FAN_EVENT_ON_CHILD;

/// Before Linux 6.5, a write through an overlay caused no event in the layer that it went to.
bool reports_writes_through_overlays() {
  utsname system{};
  check(::uname(&system), "identify the kernel");
  return ::strverscmp(std::data(system.release), "6.5") >= 0;
}

template <class Struct>
Struct struct_at(std::string_view bytes) {
  Struct value{};
  bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

/// Takes a `struct file_handle` off the front of `bytes`.
HandleKey take_handle(std::string_view& bytes) {
  const std::size_t size = sizeof(file_handle) + struct_at<std::uint32_t>(bytes);
  const HandleKey key = std::hash<std::string_view>()(bytes.substr(0, size));
  bytes.remove_prefix(size);
  return key;
}

FileEvent parse_event(const fanotify_event_metadata& metadata, std::string_view records) {
  static const pid_t own_pid = ::getpid();
  const std::uint64_t mask = metadata.mask;
  FileEvent event{
      .is_change = (mask & (kFileChanges | kEntryChanges)) != 0,
      .is_open = (mask & FAN_OPEN) != 0,
      .is_ours = metadata.pid == own_pid,
      .is_new_directory = (mask & FAN_ONDIR) != 0 && (mask & (FAN_CREATE | FAN_MOVED_TO)) != 0,
      .is_overflow = (mask & FAN_Q_OVERFLOW) != 0};
  while (!records.empty()) {
    const auto header = struct_at<fanotify_event_info_header>(records);
    std::string_view rest = records.substr(0, header.len).substr(sizeof(fanotify_event_info_fid));
    records.remove_prefix(header.len);
    (header.info_type == FAN_EVENT_INFO_TYPE_FID ? event.file : event.directory) =
        take_handle(rest);
    if (header.info_type == FAN_EVENT_INFO_TYPE_DFID_NAME)
      event.name = rest.substr(0, rest.find('\0'));
  }
  return event;
}

}  // namespace

HandleKey handle_key(int dir, const std::string& name) {
  alignas(file_handle) std::array<char, sizeof(file_handle) + MAX_HANDLE_SZ> buffer{};
  auto* handle = reinterpret_cast<file_handle*>(buffer.data());
  handle->handle_bytes = MAX_HANDLE_SZ;
  int mount = 0;
  if (::name_to_handle_at(dir, name.c_str(), handle, &mount, AT_EMPTY_PATH) < 0) return 0;
  std::string_view bytes(buffer.data(), buffer.size());
  return take_handle(bytes);
}

std::unique_ptr<Fanotify> Fanotify::start(int root) {
  if (!reports_writes_through_overlays() || handle_key(root) == 0) return nullptr;
  Fd group(::fanotify_init(FAN_CLOEXEC | FAN_NONBLOCK | FAN_REPORT_DFID_NAME_TARGET, O_RDONLY));
  if (!group) return nullptr;
  const std::string quota = read_or_empty("/proc/sys/fs/fanotify/max_user_marks");
  auto started = std::make_unique<Fanotify>(
      std::move(group), parse_number<std::size_t>(trimmed(quota)).value_or(0) / 4);
  return started->mark_directory(root) ? std::move(started) : nullptr;
}

bool Fanotify::mark_directory(int dir) const {
  return ::fanotify_mark(fd(), FAN_MARK_ADD, kDirectoryMask, dir, nullptr) == 0;
}

bool Fanotify::unmark_directory(int dir) const {
  return ::fanotify_mark(fd(), FAN_MARK_REMOVE, kDirectoryMask | FAN_OPEN, dir, nullptr) == 0;
}

bool Fanotify::mark_file(int dir, const std::string& name) const {
  return ::fanotify_mark(fd(), FAN_MARK_ADD | FAN_MARK_DONT_FOLLOW, kFileChanges | FAN_OPEN, dir,
                         name.c_str()) == 0;
}

bool Fanotify::report_opens(int dir, bool is_on) const {
  return ::fanotify_mark(fd(), is_on ? FAN_MARK_ADD : FAN_MARK_REMOVE, FAN_OPEN, dir, nullptr) == 0;
}

void Fanotify::read(const std::function<void(const FileEvent&)>& handle) const {
  // A busy sandbox could keep the queue from ever being empty, so this reads only as many events as
  // are there now. For each of them, the kernel counts the size of the fixed part.
  int waiting = 0;
  check(::ioctl(fd(), FIONREAD, &waiting), "read the changes to files");
  std::array<char, std::size_t{64} << 10U> buffer;  // NOLINT(*-member-init)
  while (waiting > 0) {
    const ssize_t count = ::read(fd(), buffer.data(), buffer.size());
    if (!check_unless(EAGAIN, count, "read the changes to files")) return;
    for (std::string_view rest(buffer.data(), buffer.data() + count); !rest.empty();) {
      const auto metadata = struct_at<fanotify_event_metadata>(rest);
      handle(
          parse_event(metadata, rest.substr(0, metadata.event_len).substr(metadata.metadata_len)));
      rest.remove_prefix(metadata.event_len);
      waiting -= int{FAN_EVENT_METADATA_LEN};
    }
  }
}

}  // namespace sandfork::snapshotter
