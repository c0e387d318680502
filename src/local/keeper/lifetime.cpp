#include "local/keeper/lifetime.hpp"

#include <sys/timerfd.h>

#include "base/errors.hpp"

namespace sandfork::keeper {
namespace {

/// The timer uses the wall clock, which also runs while the machine sleeps.
Fd timer_at(Time time) {
  Fd timer = own(::timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC), "make a timer");
  const std::int64_t nanoseconds = std::chrono::nanoseconds(time.time_since_epoch()).count();
  const itimerspec setting{{}, {nanoseconds / std::nano::den, nanoseconds % std::nano::den}};
  check(::timerfd_settime(timer.get(), TFD_TIMER_ABSTIME, &setting, nullptr), "set a timer");
  return timer;
}

}  // namespace

Lifetime::Lifetime(const records::SandboxRecord& record, const std::optional<Expiry>& expiry)
    : is_scoped_(record.owner.has_value()), expiry_(expiry) {
  if (record.owner) owner_ = open_process(*record.owner);
  if (const Timeout& ttl = record.settings.limits.ttl) ttl_timer_ = timer_at(record.created + *ttl);
  if (expiry) expiry_timer_ = timer_at(expiry->time);
}

bool Lifetime::is_limited() const {
  return is_scoped_ || ttl_timer_ || (expiry_ && expiry_->action == Expiry::Action::destroy);
}

std::optional<Expiry::Action> Lifetime::due_action() const {
  const auto has_fired = [](const Fd& fd) { return fd && is_ready(fd.get(), POLLIN); };
  if ((is_scoped_ && !owner_) || has_fired(owner_) || has_fired(ttl_timer_))
    return Expiry::Action::destroy;
  // A timer that was set to a time in the past takes a moment to fire.
  if (expiry_ && (has_fired(expiry_timer_) || expiry_->time <= std::chrono::system_clock::now()))
    return expiry_->action;
  return std::nullopt;
}

void Lifetime::watch(exec::PollSet& set, const std::function<void()>& on_due) const {
  for (const Fd* fd : {&owner_, &ttl_timer_, &expiry_timer_}) set.watch(fd->get(), POLLIN, on_due);
}

}  // namespace sandfork::keeper
