#include "local/common/store/helper.hpp"

#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "base/errors.hpp"
#include "base/log.hpp"
#include "base/sys/files.hpp"
#include "local/common/store/protocol.hpp"

namespace sandfork::store {
namespace {

/// Each layer, each client and each process of a sandbox takes a few descriptors.
void raise_descriptor_limit() {
  rlimit limit{};
  check(::getrlimit(RLIMIT_NOFILE, &limit), "read the limit on open files");
  limit.rlim_cur = limit.rlim_max;
  check(::setrlimit(RLIMIT_NOFILE, &limit), "raise the limit on open files");
}

}  // namespace

int run_helper(const std::function<void(Channel&, const Store&)>& work) noexcept {
  if (::fchdir(kStoreFd) < 0) {
    std::fputs("This program is started by the sandfork library, not by hand.\n", stderr);
    return EXIT_FAILURE;
  }
  ::umask(022);
  log_to_stderr();
  std::signal(SIGPIPE, SIG_IGN);
  Channel client{Fd(kClientFd)};
  try {
    raise_descriptor_limit();
    work(client, Store(Fd(kStoreFd)));
    return EXIT_SUCCESS;
  } catch (...) {
    client ? report_current_error(client) : log_current_error();
    return EXIT_FAILURE;
  }
}

void lower_priority() {
  constexpr int kNice = 10;
  ::setpriority(PRIO_PROCESS, 0, kNice);
}

void ProgressReporter::step(const std::string& text) {
  check_cancelled();
  client_->send(ProgressReport{text, false});
  last_step_ = Clock::now();
}

void ProgressReporter::step_if_slow(const std::string& text) {
  if (Clock::now() - last_step_ >= std::chrono::milliseconds(500)) step(text);
}

void ProgressReporter::notice(const std::string& text) {
  client_->send(ProgressReport{text, true});
}

bool ProgressReporter::wait(int fd, Deadline deadline) const {
  std::array fds{pollfd{client_->fd(), POLLIN, 0}, pollfd{fd, POLLIN, 0}};
  const bool ready = wait_for(fds, {.deadline = deadline});
  if (fds[0].revents != 0) fail(ErrorCode::cancelled, "cancelled");
  return ready;
}

Lock lock_folder(const Store& store, const std::string& folder, const std::string& notice,
                 ProgressReporter& reporter) {
  for (bool told = false;; told = true) {
    // The folder is made on every try, because the lock's last holder may have deleted it.
    make_dirs(store.fd(), folder, {.mode = 0700});
    if (auto lock = Lock::try_acquire(store.fd(), folder)) return std::move(*lock);
    if (!told) reporter.step(notice);
    reporter.wait(-1, deadline_after(std::chrono::milliseconds(100)));
  }
}

}  // namespace sandfork::store
