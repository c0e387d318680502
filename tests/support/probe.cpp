// A static program, for images that hold nothing else, and for making raw system calls.
//   probe cat FILE               copies the file to stdout
//   probe sleep                  waits for a signal
//   probe syscall NUMBER ARG...  prints `ok` or the error's name; arguments are numbers
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <span>
#include <string_view>

int main(int argc, char** argv) {
  const std::span words(argv, static_cast<std::size_t>(argc));
  const std::string_view mode = argc > 1 ? words[1] : "";
  if (mode == "sleep") return ::pause();
  if (mode == "cat" && argc == 3) {
    std::array<char, 4096> buffer{};
    const ssize_t count = ::read(::open(words[2], O_RDONLY), buffer.data(), buffer.size());
    return count >= 0 && ::write(1, buffer.data(), static_cast<std::size_t>(count)) == count ? 0
                                                                                             : 1;
  }
  std::array<long, 7> numbers{};
  if (mode != "syscall" || words.size() > numbers.size() + 2) return 2;
  for (std::size_t i = 2; i < words.size(); ++i) numbers[i - 2] = std::strtol(words[i], nullptr, 0);
  const auto [call, a, b, c, d, e, f] = numbers;
  return std::fputs(::syscall(call, a, b, c, d, e, f) < 0 ? ::strerrorname_np(errno) : "ok",
                    stdout) < 0
             ? 1
             : 0;
}
