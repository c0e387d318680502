#include "exec/processes/follower.hpp"

#include <utility>

namespace sandfork::exec {
namespace {
constexpr std::chrono::seconds kStalledAfter{2};
}  // namespace

Follower::Follower(Channel client, bool is_owner)
    : client_(std::move(client)), is_owner_(is_owner) {}

bool Follower::holds_output() const {
  return is_owner_ || !client_.has_backlog() || Clock::now() < last_progress_ + kStalledAfter;
}

void Follower::watch(PollSet& set) {
  // A follower says nothing, so anything to read is its hang-up.
  set.watch(client_.fd(), POLLIN, [this] { client_ = {}; });
  if (!client_.has_backlog()) return;
  set.watch(client_.fd(), POLLOUT, [] {});
  if (!is_owner_ && holds_output()) set.wake_at(last_progress_ + kStalledAfter);
}

void Follower::feed(const OutputLog& log, const std::optional<Ending>& ending) {
  while (client_) {
    if (!client_.flush() || (said_all_ && !client_.has_backlog())) client_ = {};
    if (!client_ || client_.has_backlog()) return;
    last_progress_ = Clock::now();
    if (const auto output = log.read(position_, ending ? ending->output : log.end())) {
      client_.queue(*output);
    } else if (ending) {
      client_.queue(ending->exit);
      said_all_ = true;
    } else {
      return;
    }
  }
}

void Follower::interrupt(const Error& error) {
  if (!client_ || said_all_) return;
  client_.queue(Failure::of(error));
  client_.flush();
  said_all_ = true;
}

}  // namespace sandfork::exec
