#include "remote/core/guest_line.hpp"

#include <algorithm>

#include "api/home.hpp"
#include "api/status_errors.hpp"
#include "base/backoff.hpp"
#include "base/errors.hpp"
#include "base/ids.hpp"
#include "base/sys/files.hpp"
#include "remote/core/retry.hpp"

namespace sandfork::remote {
namespace {

using namespace std::chrono_literals;
using Stage = SandboxEntry::Stage;

/// Well within the time that any service gives a command.
constexpr auto kLongestWait = 20s;
constexpr auto kRenewEvery = 5min;

}  // namespace

std::string guest_program() {
  const std::string path = helper_folder() + "/" + guest::kProgramName;
  return read_all(open_regular(AT_FDCWD, path).get(), SIZE_MAX, path);
}

class GuestLine::Conversation final : public Transport {
 public:
  explicit Conversation(const GuestLine& line)
      : line_(&line), pace_(line.fleet_->service().pace()) {
    next_.conversation = random_id("c");
    next_.most_output = static_cast<std::uint32_t>(pace_.batch);
    next_.linger_ms = static_cast<std::uint32_t>(pace_.linger.count());
  }
  Conversation(const Conversation&) = delete;
  Conversation& operator=(const Conversation&) = delete;

  ~Conversation() override {
    // The guest keeps the last answer until it is told otherwise, which is worth it for a long one.
    constexpr std::size_t kShortOutput = 4096;
    if (!has_begun_ || has_failed_ || (has_ended_ && next_.output_offset <= kShortOutput)) return;
    best_effort([this] {
      line_->exchange({.conversation = next_.conversation, .wait_ms = 5000, .closes = true},
                      {deadline_after(10s)});
    });
  }

  bool send(std::string_view bytes, const WaitContext& wait_context) override {
    unsent_ += bytes;
    while (!has_ended_ && unsent_.size() >= pace_.batch) advance(false, wait_context);
    return !has_ended_;
  }

  std::string receive(const WaitContext& wait_context) override {
    while (received_.empty() && !has_ended_) {
      const bool sends_the_rest = unsent_.empty() || (!is_full_ && unsent_.size() <= pace_.batch);
      advance(sends_the_rest, wait_context);
      if (received_.empty() && !has_ended_) wait_context.require();
    }
    return std::exchange(received_, {});
  }

 private:
  /// Changes nothing unless it gets the answer, so a failure or a cancellation loses no byte.
  void advance(bool awaits_output, const WaitContext& wait_context) {
    const auto left = wait_context.deadline ? *wait_context.deadline - Clock::now() : kLongestWait;
    next_.wait_ms =
        static_cast<std::uint32_t>(std::chrono::ceil<std::chrono::milliseconds>(
                                       std::clamp<Clock::duration>(left, 0s, kLongestWait))
                                       .count());
    next_.awaits_output = awaits_output;
    next_.input.assign(unsent_, 0, is_full_ ? 0 : pace_.batch);
    has_begun_ = true;
    guest::Exchanged answer;
    try {
      // The guest keeps the deadline, so a request is given up only if the service is slow too.
      const Deadline deadline =
          wait_context.deadline ? Deadline(*wait_context.deadline + 2s) : std::nullopt;
      answer = line_->exchange(next_, {deadline, wait_context.stop});
    } catch (const Error& error) {
      has_failed_ = error.code() == ErrorCode::not_found || error.code() == ErrorCode::conflict;
      throw;
    }
    if (answer.output.size() > pace_.batch || received_.size() > Channel::kMaxFrame)
      wire::fail_malformed();
    unsent_.erase(0, next_.input.size());
    next_.input_offset += next_.input.size();
    next_.output_offset += answer.output.size();
    received_ += answer.output;
    is_full_ = answer.is_full;
    has_ended_ = answer.has_ended || answer.is_lost;
  }

  const GuestLine* line_;
  Pace pace_;
  guest::Exchange next_;
  std::string unsent_;
  std::string received_;
  bool has_begun_ = false;
  bool is_full_ = false;
  bool has_ended_ = false;
  /// The sandbox is stopped or gone.
  bool has_failed_ = false;
};

GuestLine::GuestLine(std::shared_ptr<Fleet> fleet, const SandboxEntry& entry)
    : fleet_(std::move(fleet)),
      id_(entry.record.id),
      native_(entry.native),
      next_renewal_(entry.record.settings.limits.ttl
                        ? Clock::time_point::max()
                        : Clock::now() + kRenewEvery -
                              (std::chrono::system_clock::now() - entry.record.created)) {}

Channel GuestLine::connect() const { return Channel(std::make_unique<Conversation>(*this)); }

bool GuestLine::is_awake() const { return Clock::now() < last_answer_.load() + 10s; }

guest::Exchanged GuestLine::exchange(const guest::Exchange& exchange,
                                     const WaitContext& wait_context) const {
  Service& service = fleet_->service();
  for (Backoff backoff;;) {
    // Some services would start a stopped sandbox for this.
    require_running_in_ledger();
    try {
      guest::Exchanged answer = service.exchange(native_, exchange, wait_context);
      if (!answer.is_lost && !exchange.closes && answer.output_offset != exchange.output_offset)
        fail(ErrorCode::unavailable, "the answer from the sandbox was to an earlier request");
      last_answer_ = Clock::now();
      if (Clock::now() >= next_renewal_.load()) {
        best_effort([&] {
          service.renew(native_);
          next_renewal_ = Clock::now() + kRenewEvery;
        });
      }
      return answer;
    } catch (const Error& error) {
      wait_context.require();
      if (error.code() == ErrorCode::unavailable && backoff.pause(wait_context)) continue;
      require_running_in_ledger();
      require_running_at_service();
      // Or the caller would take it for a missing file.
      if (error.code() == ErrorCode::not_found) fail(ErrorCode::unavailable, error.what());
      throw;
    }
  }
}

void GuestLine::require_running_in_ledger() const {
  const auto entry = fleet_->sandboxes().find(id_);
  if (!entry || entry->stage == Stage::doomed) throw destroyed_error(id_);
  if (entry->stage == Stage::stopped) throw stopped_error(id_);
}

void GuestLine::require_running_at_service() const {
  State state = State::running;
  best_effort([&] { state = fleet_->service().state(native_); });
  if (state == State::gone) throw fleet_->lost_error(id_);
  if (state == State::stopped) throw stopped_error(id_);
}

Error GuestLine::explain_hangup() const {
  require_running_in_ledger();
  require_running_at_service();
  return {
      ErrorCode::unavailable,
      "the process that served this call in the sandbox was killed, or the sandbox was restarted"};
}

}  // namespace sandfork::remote
