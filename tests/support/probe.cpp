// A static program, for images that hold nothing else, and for making raw system calls.
//   probe cat FILE               copies the file to stdout
//   probe direct FILE            sets up asynchronous direct writes to it, says so, and sleeps
//   probe sleep                  waits for a signal
//   probe syscall NUMBER ARG...  prints `ok` or the error's name; arguments are numbers
//   probe i386 NUMBER ARG        the same for a 32-bit call
//   probe trace PROGRAM ARG...   runs it under ptrace, as a debugger would
#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <span>
#include <string_view>

namespace {

int print_outcome(long result) {
  return std::fputs(result < 0 ? ::strerrorname_np(errno) : "ok", stdout) < 0 ? 1 : 0;
}

int trace(char** argv) {
  if (::fork() == 0) {
    ::ptrace(PTRACE_TRACEME, 0, 0, 0);
    return ::execv(argv[0], argv);
  }
  int status = 0;
  for (pid_t pid = 0; (pid = ::wait(&status)) > 0 && WIFSTOPPED(status);) {
    ::ptrace(PTRACE_CONT, pid, 0, WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status));
  }
  return WEXITSTATUS(status);
}

int set_up_direct_writes(const char* path) {
  unsigned long context = 0;
  if (::fchmod(::open(path, O_WRONLY | O_DIRECT), 0666) < 0 ||
      ::syscall(SYS_io_setup, 1, &context) < 0)
    return 1;
  std::puts("ready");
  std::fflush(stdout);
  return ::pause();
}

}  // namespace

int main(int argc, char** argv) {
  const std::span words(argv, static_cast<std::size_t>(argc));
  const std::string_view mode = argc > 1 ? words[1] : "";
  if (mode == "sleep") return ::pause();
  if (mode == "direct" && argc == 3) return set_up_direct_writes(words[2]);
  if (mode == "trace") return trace(argv + 2);
  if (mode == "cat" && argc == 3) {
    std::array<char, 4096> buffer{};
    const ssize_t count = ::read(::open(words[2], O_RDONLY), buffer.data(), buffer.size());
    return count >= 0 && ::write(1, buffer.data(), static_cast<std::size_t>(count)) == count ? 0
                                                                                             : 1;
  }
  std::array<long, 7> numbers{};
  if (words.size() > numbers.size() + 2) return 2;
  for (std::size_t i = 2; i < words.size(); ++i) numbers[i - 2] = std::strtol(words[i], nullptr, 0);
  const auto [call, a, b, c, d, e, f] = numbers;
#ifdef __x86_64__
  if (mode == "i386") {
    int result = 0;  // NOLINT(misc-const-correctness): the assembly sets it.
    asm volatile("int $0x80" : "=a"(result) : "a"(call), "b"(a), "c"(b) : "memory");
    errno = -result;
    return print_outcome(result);
  }
#endif
  return mode == "syscall" ? print_outcome(::syscall(call, a, b, c, d, e, f)) : 2;
}
