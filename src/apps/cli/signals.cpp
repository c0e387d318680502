#include "apps/cli/signals.hpp"

#include <sys/signalfd.h>
#include <unistd.h>

#include <cstdlib>
#include <utility>

#include "base/errors.hpp"
#include "base/wait.hpp"

namespace sandfork::cli {

SignalWatcher::SignalWatcher(std::initializer_list<int> numbers, std::function<void(int)> handler) {
  sigset_t mask;
  ::sigemptyset(&mask);
  for (const int number : numbers) {
    // A signal that `nohup` or a shell's `&` has set to be ignored stays ignored.
    struct sigaction current{};
    ::sigaction(number, nullptr, &current);
    if (current.sa_handler != SIG_IGN) ::sigaddset(&mask, number);
  }
  signals_ = own(::signalfd(-1, &mask, SFD_CLOEXEC), "watch signals");
  ::pthread_sigmask(SIG_BLOCK, &mask, &mask_before_);
  thread_ = std::jthread([this, handle = std::move(handler)](const std::stop_token& stop) {
    best_effort([&] {
      signalfd_siginfo info{};
      while (wait_for(signals_.get(), POLLIN, {.stop = stop}) &&
             ::read(signals_.get(), &info, sizeof info) > 0) {
        // The process that a signal is passed on to may have exited.
        succeeds([&] { handle(static_cast<int>(info.ssi_signo)); });
      }
    });
  });
}

SignalWatcher::~SignalWatcher() {
  thread_ = {};
  ::pthread_sigmask(SIG_SETMASK, &mask_before_, nullptr);
}

void Interruption::handle(int number) {
  // `timeout` sends its signal twice, to the program and to its group.
  constexpr std::chrono::milliseconds kEcho{100};
  const Clock::time_point now = Clock::now();
  if (source_.request_stop()) first_ = now;
  if (number == SIGINT && now - first_ > kEcho) std::_Exit(128 + number);
}

}  // namespace sandfork::cli
