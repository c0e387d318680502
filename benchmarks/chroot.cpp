#include "chroot.hpp"

#include <sched.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>

#include "apps/bench/stopwatch.hpp"
#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "base/sys/process.hpp"

namespace sandfork::benchmarks {
namespace {

void mount_at(const std::string& source, const std::string& target, unsigned long flags) {
  check(::mount(source.c_str(), target.c_str(), source.c_str(), flags, nullptr), "mount", target);
}

/// Mounts /proc, which Node.js needs, and /dev/null, which git needs.
void enter(const std::string& image) {
  mount_at("", "/", MS_REC | MS_PRIVATE);
  mount_at(image, image, MS_BIND);
  mount_at("", image, MS_BIND | MS_REMOUNT | MS_RDONLY);
  mount_at("proc", image + "/proc", MS_RDONLY);
  mount_at("tmpfs", image + "/dev", 0);
  create_file(AT_FDCWD, image + "/dev/null");
  mount_at("/dev/null", image + "/dev/null", MS_BIND);
  if (::chroot(image.c_str()) < 0 || ::chdir("/") < 0)
    fail_errno("enter", image);  // NOLINT(*.Chroot)
}

double time_script(const std::string& script) {
  const SpawnOptions options{.env = {{"PATH=/usr/local/bin:/usr/bin", "LANG=C.UTF-8"}}};
  return bench::milliseconds_of([&] {
    if (Child::spawn({"/bin/sh", "-c", script}, options).wait() != 0) {
      fail(ErrorCode::internal, "the script failed in the chroot");
    }
  });
}

}  // namespace

double measure_in_chroot(const std::string& image, const std::string& script) {
  Pipe result = make_pipe();
  const pid_t pid = fork_with(CLONE_NEWNS, "make a mount namespace");
  if (pid == 0) {
    try {
      enter(image);
      write_all(result.write.get(), std::to_string(time_script(script)), "a pipe");
    } catch (const Error& error) {
      std::fprintf(stderr, "chroot: %s\n", error.what());
    }
    ::_exit(0);
  }
  result.write.reset();
  const std::string milliseconds = read_all(result.read.get(), kChunkSize, "a pipe");
  ::waitpid(pid, nullptr, 0);
  if (milliseconds.empty()) fail(ErrorCode::internal, "the chroot failed");
  return std::stod(milliseconds);
}

}  // namespace sandfork::benchmarks
