#include "local/relay/observers.hpp"

#include "base/errors.hpp"

namespace sandfork::relay {
namespace {

/// By all recordings together, so that a sandbox cannot fill the host's memory.
constexpr std::size_t kMaxHeld = std::size_t{128} << 20U;

}  // namespace

Observers::Recording::Recording(Observers& observers, network::Observed request)
    : observers_(&observers), facts_(std::move(request)) {
  facts_.started_ns =
      std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
  const std::scoped_lock lock(observers.mutex_);
  audience_.assign(observers.present_.begin(), observers.present_.end());
}

Observers::Recording::~Recording() {
  facts_.duration_ns = std::chrono::nanoseconds(Clock::now() - started_).count();
  for (const auto& observer : audience_) best_effort([&] { report_to(*observer); });
  observers_->bytes_held_ -= request_body_.size() + response_body_.size();
}

void Observers::Recording::keep(std::string& body, std::string_view bytes) {
  if (audience_.empty() || facts_.truncated) return;
  facts_.truncated = observers_->bytes_held_ + bytes.size() > kMaxHeld;
  if (facts_.truncated) return;
  body += bytes;
  observers_->bytes_held_ += bytes.size();
}

void Observers::Recording::report_to(Observer& observer) const {
  const std::scoped_lock lock(observer.mutex);
  observer.channel.send(facts_);
  for (const std::string_view body : {std::string_view(request_body_), {response_body_}}) {
    for (std::size_t at = 0; at < body.size(); at += kChunkSize)
      observer.channel.send(Data{body.substr(at, kChunkSize)});
    observer.channel.send(Done{});
  }
}

void Observers::serve(Channel client) {
  const auto observer = std::make_shared<Observer>();
  observer->channel = std::move(client);
  const ScopeGuard leave([&] {
    const std::scoped_lock lock(mutex_);
    present_.remove(observer);
  });
  {
    const std::scoped_lock lock(mutex_, observer->mutex);
    present_.push_back(observer);
    observer->channel.send(Done{});
  }
  wait_for(observer->channel.fd(), POLLIN);
}

}  // namespace sandfork::relay
