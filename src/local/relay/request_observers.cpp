#include "local/relay/request_observers.hpp"

#include "base/errors.hpp"

namespace sandfork::relay {
namespace {

/// The most that all recordings hold together, so that a sandbox cannot fill the host's memory.
constexpr std::size_t kMaxHeld = std::size_t{128} << 20U;

}  // namespace

RequestObservers::Recording::Recording(RequestObservers& observers, network::Observed request)
    : owner_(&observers), observed_(std::move(request)) {
  observed_.started_ns =
      std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
  const std::scoped_lock lock(observers.mutex_);
  recipients_.assign(observers.observers_.begin(), observers.observers_.end());
}

RequestObservers::Recording::~Recording() {
  observed_.duration_ns = std::chrono::nanoseconds(Clock::now() - started_).count();
  for (const auto& observer : recipients_) succeeds([&] { report_to(*observer); });
  owner_->bytes_held_ -= request_body_.size() + response_body_.size();
}

void RequestObservers::Recording::keep(std::string& body, std::string_view bytes) {
  if (recipients_.empty() || observed_.truncated) return;
  observed_.truncated = owner_->bytes_held_ + bytes.size() > kMaxHeld;
  if (observed_.truncated) return;
  body += bytes;
  owner_->bytes_held_ += bytes.size();
}

void RequestObservers::Recording::report_to(Observer& observer) const {
  const std::scoped_lock lock(observer.mutex);
  observer.channel.send(observed_);
  for (const std::string_view body : {std::string_view(request_body_), {response_body_}}) {
    for (std::size_t at = 0; at < body.size(); at += kChunkSize)
      observer.channel.send(Data{body.substr(at, kChunkSize)});
    observer.channel.send(Done{});
  }
}

void RequestObservers::serve(Channel client) {
  const auto observer = std::make_shared<Observer>();
  observer->channel = std::move(client);
  const ScopeGuard leave([&] {
    const std::scoped_lock lock(mutex_);
    observers_.remove(observer);
  });
  {
    const std::scoped_lock lock(mutex_, observer->mutex);
    observers_.push_back(observer);
    observer->channel.send(Done{});
  }
  wait_for(observer->channel.fd(), POLLIN);
}

}  // namespace sandfork::relay
