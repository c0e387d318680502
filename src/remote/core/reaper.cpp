#include "remote/core/reaper.hpp"

#include <unistd.h>

#include <array>
#include <map>

#include "api/home.hpp"
#include "base/errors.hpp"
#include "base/log.hpp"
#include "base/net/certificates.hpp"
#include "base/sys/process.hpp"
#include "base/text/strings.hpp"
#include "remote/core/provider_state.hpp"

namespace sandfork::remote {
namespace {

using namespace std::chrono_literals;

/// The retries last for about half an hour. After that, the sandbox is left to `gc`.
constexpr int kMostFailures = 64;

class Reaper {
 public:
  Reaper(ProviderState& provider_state, Channel client, pid_t client_pid)
      : state_(&provider_state), client_(std::move(client)), process_(open_process(client_pid)) {}

  void run() {
    take_messages();
    read_client();
    while ((client_ && process_) || !watched_.empty()) {
      Deadline next;
      for (const auto& [id, watched] : watched_)
        next = std::min(next.value_or(watched.due), watched.due);
      std::array fds{pollfd{client_.fd(), POLLIN, 0}, pollfd{process_.get(), POLLIN, 0}};
      wait_for(fds, {next});
      if (fds[0].revents != 0 || fds[1].revents != 0) read_client();
      if (fds[1].revents != 0) process_.reset();
      for (auto watched = watched_.begin(); watched != watched_.end();) {
        const bool is_due = fds[1].revents != 0 || has_passed(watched->second.due);
        watched = is_due && !reap_if_due(watched->first, watched->second) ? watched_.erase(watched)
                                                                          : std::next(watched);
      }
    }
  }

 private:
  struct WatchedSandbox {
    Clock::time_point due = Clock::now();
    int failures = 0;
  };

  void take_messages() {
    while (const auto frame = client_.take()) watched_[frame->as<WatchSandbox>().id] = {};
  }

  void read_client() {
    while (client_ && is_ready(client_.fd(), POLLIN)) {
      const bool is_open = client_.fill();
      take_messages();
      if (is_open) continue;
      client_ = {};
      for (auto& [id, watched] : watched_) watched.due = Clock::now();
    }
  }

  /// Destroys the sandbox if it is due. Returns whether it still needs watching.
  bool reap_if_due(const std::string& id, WatchedSandbox& watched) {
    try {
      auto entry = state_->sandboxes().find(id);
      if (!entry) return false;
      if (!ProviderState::is_due(*entry)) {
        const records::SandboxRecord& record = entry->record;
        const Timeout& ttl = record.settings.limits.ttl;
        // Look again soon, to notice that the sandbox is gone or that the machine has slept.
        watched.due = Clock::now() + (client_ ? 30s : 5s);
        if (ttl)
          watched.due = std::min(watched.due, Clock::now() + (record.created + *ttl -
                                                              std::chrono::system_clock::now()));
        return record.owner || ttl;
      }
      const auto lock = state_->sandboxes().lock(id);
      entry = lock ? state_->sandboxes().find(id) : std::nullopt;
      if (!entry || state_->try_to_destroy(*entry)) return false;
    } catch (const Error& error) {
      // Only the first failure is logged, since the retries would repeat it.
      if (watched.failures == 0) write_log("cannot destroy " + id + ": " + error.what());
      if (error.code() == ErrorCode::authentication) watched.failures = kMostFailures;
    }
    watched.due = Clock::now() + (1s * watched.failures) + 500ms;
    if (++watched.failures < kMostFailures) return true;
    write_log("gave up destroying " + id + ", which may still be running; run `sandfork gc`");
    return false;
  }

  ProviderState* state_;
  Channel client_;
  Fd process_;
  std::map<std::string, WatchedSandbox> watched_;
};

}  // namespace

Channel start_helper() {
  auto [ours, theirs] = make_socket_pair();
  // The helper gets only the variables that say how to reach a service.
  std::vector<std::string> env;
  for (const std::string name : {"PATH", "HTTPS_PROXY", "https_proxy", "http_proxy", "ALL_PROXY",
                                 "all_proxy", "NO_PROXY", "no_proxy"}) {
    if (const auto value = environment_variable(name.c_str())) env.push_back(name + "=" + *value);
  }
  for (const std::string name : kCertificateVariables) {
    if (const auto value = environment_variable(name.c_str())) env.push_back(name + "=" + *value);
  }
  const std::string program = helper_folder() + "/sandfork-remote";
  if (::access(program.c_str(), X_OK) != 0)
    fail(ErrorCode::internal, quote(program) + " is missing; build or install sandfork again");
  // The shell ends at once, so we neither wait for libcurl to load nor have a child to reap.
  Child::spawn({"/bin/sh", "-c", "cd / && { \"$0\" & }", program},
               {.fds = {{STDERR_FILENO, open_log().get()}, {kClientFd, theirs.get()}}, .env = env})
      .wait();
  return Channel(std::move(ours));
}

void run_reaper(ProviderState& provider_state, Channel& client, pid_t client_pid) {
  Reaper(provider_state, std::exchange(client, {}), client_pid).run();
}

}  // namespace sandfork::remote
