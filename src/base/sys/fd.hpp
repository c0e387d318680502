// Owns file descriptors, and reads and writes through them.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace sandfork {

/// The size of the pieces in which data moves.
inline constexpr std::size_t kChunkSize = std::size_t{256} << 10U;

class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(other.release()) {}
  Fd& operator=(Fd&& other) noexcept;
  ~Fd() { reset(); }

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }
  int release() { return std::exchange(fd_, -1); }
  void reset();

 private:
  int fd_ = -1;
};

/// Takes the result of a call that returns a descriptor, and fails as `check` does.
Fd own(long result, std::string_view action, std::string_view subject = {});

Fd duplicate(int fd, int at_least = 0);
void set_nonblocking(int fd);
void close_all_but(std::vector<int> keep);

struct Pipe {
  Fd read;
  Fd write;
};
Pipe make_pipe();
std::pair<Fd, Fd> make_socket_pair();

/// Returns the number of bytes read, which is 0 at the end of the data.
std::size_t read_some(int fd, std::span<char> buffer, std::string_view subject);
/// Reads to the end, and fails if there are more than `limit` bytes.
std::string read_all(int fd, std::size_t limit, std::string_view subject);
void write_all(int fd, std::string_view bytes, std::string_view subject);

/// Returns a path that leads to the open file, for calls that take no descriptor.
std::string proc_path(int fd);

}  // namespace sandfork
