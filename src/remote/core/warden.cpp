#include "remote/core/warden.hpp"

#include <unistd.h>

#include <array>
#include <map>

#include "api/home.hpp"
#include "base/errors.hpp"
#include "base/log.hpp"
#include "base/net/certificates.hpp"
#include "base/sys/process.hpp"
#include "base/text/strings.hpp"
#include "remote/core/fleet.hpp"

namespace sandfork::remote {
namespace {

using namespace std::chrono_literals;

class Warden {
 public:
  Warden(Fleet& fleet, Channel client, pid_t client_pid)
      : fleet_(&fleet), client_(std::move(client)), process_(open_process(client_pid)) {}

  void run() {
    take_messages();
    hear();
    while ((client_ && process_) || !wards_.empty()) {
      Deadline next;
      for (const auto& [id, ward] : wards_) next = std::min(next.value_or(ward.due), ward.due);
      std::array fds{pollfd{client_.fd(), POLLIN, 0}, pollfd{process_.get(), POLLIN, 0}};
      wait_for(fds, {next});
      if (fds[0].revents != 0 || fds[1].revents != 0) hear();
      if (fds[1].revents != 0) process_.reset();
      for (auto ward = wards_.begin(); ward != wards_.end();) {
        const bool is_due = fds[1].revents != 0 || has_passed(ward->second.due);
        ward = is_due && !look_at(ward->first, ward->second) ? wards_.erase(ward) : std::next(ward);
      }
    }
  }

 private:
  struct Ward {
    Clock::time_point due = Clock::now();
    int failures = 0;
  };

  void take_messages() {
    while (const auto frame = client_.take()) wards_[frame->as<Watch>().id] = {};
  }

  void hear() {
    while (client_ && is_ready(client_.fd(), POLLIN)) {
      const bool is_open = client_.fill();
      take_messages();
      if (is_open) continue;
      client_ = {};
      for (auto& [id, ward] : wards_) ward.due = Clock::now();
    }
  }

  /// Returns whether it still needs watching.
  bool look_at(const std::string& id, Ward& ward) {
    try {
      auto entry = fleet_->sandboxes().find(id);
      if (!entry) return false;
      if (!Fleet::is_due(*entry)) {
        const records::SandboxRecord& record = entry->record;
        const Timeout& ttl = record.settings.limits.ttl;
        // Soon in any case, to notice that it is gone, or that the machine has slept.
        ward.due = Clock::now() + (client_ ? 30s : 5s);
        if (ttl)
          ward.due = std::min(
              ward.due, Clock::now() + (record.created + *ttl - std::chrono::system_clock::now()));
        return record.owner || ttl;
      }
      const auto lock = fleet_->sandboxes().lock(id);
      entry = lock ? fleet_->sandboxes().find(id) : std::nullopt;
      if (!entry || fleet_->try_to_destroy(*entry)) return false;
    } catch (const Error& error) {
      if (error.code() == ErrorCode::authentication) return false;
    }
    // For about half an hour. After that it is left to `gc`.
    constexpr int kMostFailures = 64;
    ward.due = Clock::now() + (1s * ward.failures) + 500ms;
    return ++ward.failures < kMostFailures;
  }

  Fleet* fleet_;
  Channel client_;
  Fd process_;
  std::map<std::string, Ward> wards_;
};

}  // namespace

Channel start_helper() {
  auto [ours, theirs] = make_socket_pair();
  // Of our variables, it gets only those that say how to reach a service.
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

Channel start_warden(const Appoint& appointment) {
  Channel warden = start_helper();
  warden.send(appointment);
  return warden;
}

void keep_watch(Fleet& fleet, Channel& client, pid_t client_pid) {
  Warden(fleet, std::exchange(client, {}), client_pid).run();
}

}  // namespace sandfork::remote
