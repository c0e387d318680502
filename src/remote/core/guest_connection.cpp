#include "remote/core/guest_connection.hpp"

#include <algorithm>

#include "api/home.hpp"
#include "api/status_errors.hpp"
#include "base/errors.hpp"
#include "base/ids.hpp"
#include "base/sys/files.hpp"
#include "base/wait.hpp"

namespace sandfork::remote {
namespace {

using Stage = SandboxEntry::Stage;

/// The longest that a round trip waits, which is well within any service's limit on a command.
constexpr auto kLongestWait = 20s;
constexpr auto kRenewEvery = 5min;

}  // namespace

std::string guest_program() {
  return read_regular(helper_folder() + "/" + guest::kProgramName, SIZE_MAX);
}

class GuestConnection::StreamTransport final : public Transport {
 public:
  explicit StreamTransport(const GuestConnection& connection)
      : guest_(&connection), batching_(connection.state_->service().batching()) {
    next_.stream_id = random_id("c");
    next_.most_output = static_cast<std::uint32_t>(batching_.size);
    next_.linger_ms = static_cast<std::uint32_t>(batching_.linger.count());
  }
  StreamTransport(const StreamTransport&) = delete;
  StreamTransport& operator=(const StreamTransport&) = delete;

  ~StreamTransport() override {
    // The guest keeps the last reply until the stream is closed. A short one is not worth a
    // request.
    constexpr std::size_t kShortOutput = 4096;
    if (!has_begun_ || has_failed_ || (has_ended_ && next_.output_offset <= kShortOutput)) return;
    succeeds([this] {
      guest_->round_trip({.stream_id = next_.stream_id, .wait_ms = 5000, .closes = true},
                         {deadline_after(10s)});
    });
  }

  bool send(std::string_view bytes, const WaitContext& wait) override {
    unsent_ += bytes;
    while (!has_ended_ && unsent_.size() >= batching_.size) advance(false, wait);
    return !has_ended_;
  }

  std::string receive(const WaitContext& wait) override {
    while (received_.empty() && !has_ended_) {
      const bool sends_the_rest =
          unsent_.empty() || (!is_full_ && unsent_.size() <= batching_.size);
      advance(sends_the_rest, wait);
      if (received_.empty() && !has_ended_) wait.require();
    }
    return std::exchange(received_, {});
  }

 private:
  /// Makes one round trip. State changes only after the reply, so a failure loses no byte.
  void advance(bool awaits_output, const WaitContext& wait) {
    const auto left = wait.deadline ? *wait.deadline - Clock::now() : kLongestWait;
    next_.wait_ms =
        static_cast<std::uint32_t>(std::chrono::ceil<std::chrono::milliseconds>(
                                       std::clamp<Clock::duration>(left, 0s, kLongestWait))
                                       .count());
    next_.awaits_output = awaits_output;
    next_.input.assign(unsent_, 0, is_full_ ? 0 : batching_.size);
    has_begun_ = true;
    guest::StreamReply reply;
    try {
      // The guest replies at the deadline, so give up only if the service is slow too.
      const Deadline deadline = wait.deadline ? Deadline(*wait.deadline + 2s) : std::nullopt;
      reply = guest_->round_trip(next_, {deadline, wait.stop});
    } catch (const Error& error) {
      has_failed_ = error.code() == ErrorCode::not_found || error.code() == ErrorCode::conflict;
      throw;
    }
    if (reply.output.size() > batching_.size || received_.size() > Channel::kMaxFrame)
      wire::fail_malformed();
    unsent_.erase(0, next_.input.size());
    next_.input_offset += next_.input.size();
    next_.output_offset += reply.output.size();
    received_ += reply.output;
    is_full_ = reply.is_full;
    has_ended_ = reply.has_ended || reply.is_lost;
  }

  const GuestConnection* guest_;
  Batching batching_;
  guest::StreamRequest next_;
  std::string unsent_;
  std::string received_;
  bool has_begun_ = false;
  bool is_full_ = false;
  bool has_ended_ = false;
  /// The sandbox is stopped or gone.
  bool has_failed_ = false;
};

GuestConnection::GuestConnection(std::shared_ptr<ProviderState> provider_state,
                                 const SandboxEntry& entry)
    : state_(std::move(provider_state)),
      id_(entry.record.id),
      remote_id_(entry.remote_id),
      next_renewal_(entry.record.settings.limits.ttl
                        ? Clock::time_point::max()
                        : Clock::now() + kRenewEvery -
                              (std::chrono::system_clock::now() - entry.record.created)) {}

Channel GuestConnection::connect() const {
  return Channel(std::make_unique<StreamTransport>(*this));
}

bool GuestConnection::is_awake() const { return Clock::now() < last_reply_.load() + 10s; }

guest::StreamReply GuestConnection::round_trip(const guest::StreamRequest& request,
                                               const WaitContext& wait) const {
  Service& service = state_->service();
  for (Backoff backoff;;) {
    // Some services would start a stopped sandbox to serve the request.
    require_running_in_store();
    try {
      guest::StreamReply reply = service.round_trip(remote_id_, request, wait);
      if (!reply.is_lost && !request.closes && reply.output_offset != request.output_offset)
        fail(ErrorCode::unavailable, "the sandbox sent the reply to an earlier request");
      last_reply_ = Clock::now();
      if (Clock::now() >= next_renewal_.load()) {
        best_effort([&] {
          service.renew(remote_id_);
          next_renewal_ = Clock::now() + kRenewEvery;
        });
      }
      return reply;
    } catch (const Error& error) {
      wait.require();
      if (error.code() == ErrorCode::unavailable && backoff.pause(wait)) continue;
      require_running_in_store();
      require_running_at_service();
      // The caller would take `not_found` for a missing file.
      if (error.code() == ErrorCode::not_found) fail(ErrorCode::unavailable, error.what());
      throw;
    }
  }
}

void GuestConnection::require_running_in_store() const {
  const auto entry = state_->sandboxes().find(id_);
  if (!entry || entry->stage == Stage::destroying) throw destroyed_error(id_);
  if (entry->stage == Stage::stopped) throw stopped_error(id_);
}

void GuestConnection::require_running_at_service() const {
  State state = State::running;
  succeeds([&] { state = state_->service().state(remote_id_); });
  if (state == State::gone) throw state_->lost_error(id_);
  if (state == State::stopped) throw stopped_error(id_);
}

Error GuestConnection::explain_hangup() const {
  require_running_in_store();
  require_running_at_service();
  return {
      ErrorCode::unavailable,
      "the process that served this call in the sandbox was killed, or the sandbox was restarted"};
}

}  // namespace sandfork::remote
