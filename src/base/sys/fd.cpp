#include "base/sys/fd.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/errors.hpp"
#include "base/text/strings.hpp"
#include "base/wait.hpp"

namespace sandfork {

Fd& Fd::operator=(Fd&& other) noexcept {
  const int taken = other.release();
  reset();
  fd_ = taken;
  return *this;
}

void Fd::reset() {
  if (fd_ >= 0) ::close(release());
}

Fd own(long result, std::string_view action, std::string_view subject) {
  return Fd(static_cast<int>(check(result, action, subject)));
}

Fd duplicate(int fd, int at_least) {
  return own(::fcntl(fd, F_DUPFD_CLOEXEC, at_least), "duplicate a descriptor");
}

void set_nonblocking(int fd) {
  const int flags = check(::fcntl(fd, F_GETFL), "read a descriptor's flags");
  check(::fcntl(fd, F_SETFL, flags | O_NONBLOCK), "set a descriptor's flags");
}

void close_all_but(std::vector<int> keep) {
  std::ranges::sort(keep);
  unsigned next = 0;
  for (const int fd : keep) {
    const auto kept = static_cast<unsigned>(fd);
    if (kept > next) check(::close_range(next, kept - 1, 0), "close descriptors");
    next = kept + 1;
  }
  check(::close_range(next, ~0U, 0), "close descriptors");
}

Pipe make_pipe() {
  std::array<int, 2> ends{};
  check(::pipe2(ends.data(), O_CLOEXEC), "make a pipe");
  return {Fd(ends[0]), Fd(ends[1])};
}

std::pair<Fd, Fd> make_socket_pair() {
  std::array<int, 2> ends{};
  check(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "make a socket pair");
  return {Fd(ends[0]), Fd(ends[1])};
}

std::size_t read_some(int fd, std::span<char> buffer, std::string_view subject) {
  const ssize_t count = TEMP_FAILURE_RETRY(::read(fd, buffer.data(), buffer.size()));
  return static_cast<std::size_t>(check(count, "read", subject));
}

std::string read_all(int fd, std::size_t limit, std::string_view subject) {
  std::string bytes;
  std::array<char, 4096> buffer{};
  while (const std::size_t count = read_some(fd, buffer, subject)) {
    bytes.append(buffer.data(), count);
    if (bytes.size() > limit) {
      fail(ErrorCode::exhausted,
           quote(subject) + " is longer than " + std::to_string(limit) + " bytes");
    }
  }
  return bytes;
}

void write_all(int fd, std::string_view bytes, std::string_view subject) {
  while (!bytes.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(::write(fd, bytes.data(), bytes.size()));
    if (check_unless(EAGAIN, count, "write", subject)) {
      bytes.remove_prefix(static_cast<std::size_t>(count));
    } else {
      wait_for(fd, POLLOUT);
    }
  }
}

std::string proc_path(int fd) { return "/proc/self/fd/" + std::to_string(fd); }

}  // namespace sandfork
