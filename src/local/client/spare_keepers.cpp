#include "local/client/spare_keepers.hpp"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "local/common/store/catalog.hpp"
#include "local/keeper/protocol.hpp"

namespace sandfork::local_provider {
namespace {

bool suits(const SpareKeepers::Spare& spare, const records::Settings& settings) {
  const auto fixed_at_start = [](const records::Settings& of) {
    return std::tie(of.limits.cpus, of.limits.memory, of.limits.pids, of.limits.disk,
                    of.rename_assist);
  };
  return fixed_at_start(spare.record.settings) == fixed_at_start(settings);
}

}  // namespace

SpareKeepers::SpareKeepers(std::shared_ptr<const store::Store> store, std::size_t count)
    : store_(std::move(store)), count_(count), owner_(::getpid()) {
  // The thread must take none of the signals that the program is waiting for.
  sigset_t all;
  sigset_t before;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &before);
  const ScopeGuard restore([&] { ::pthread_sigmask(SIG_SETMASK, &before, nullptr); });
  starter_ = std::jthread([this](const std::stop_token& stop) { start_spares(stop); });
}

SpareKeepers::~SpareKeepers() {
  starter_ = {};
  best_effort([&] {
    for (Spare& spare : spares_) spare.keeper.channel().finish_sending();
    const Deadline deadline = deadline_after(5s);
    for (Spare& spare : spares_) spare.keeper.channel().await_hangup(deadline);
  });
}

bool SpareKeepers::is_inherited() const { return ::getpid() != owner_; }

std::optional<SpareKeepers::Spare> SpareKeepers::take(const records::Settings& settings) {
  const std::scoped_lock lock(mutex_);
  // A keeper says nothing while it waits, unless it has failed.
  spares_.remove_if([](Spare& spare) {
    return has_passed(spare.expiry) || is_ready(spare.keeper.channel().fd(), POLLIN);
  });
  const auto found =
      std::ranges::find_if(spares_, [&](const Spare& spare) { return suits(spare, settings); });
  if (found == spares_.end()) {
    if (spares_.size() >= count_) spares_.pop_front();
    return std::nullopt;
  }
  std::optional<Spare> taken(std::move(*found));
  spares_.erase(found);
  return taken;
}

void SpareKeepers::refill(const records::Settings& settings) {
  const std::scoped_lock lock(mutex_);
  wanted_ = {.limits = settings.limits, .rename_assist = settings.rename_assist};
  wanted_changed_.notify_one();
}

void SpareKeepers::start_spares(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  const auto has_work = [this] { return wanted_ && spares_.size() < count_; };
  while (wanted_changed_.wait(lock, stop, has_work) && !stop.stop_requested()) {
    records::SandboxRecord record{.id = store::Sandboxes::new_id(),
                                  .settings = wanted_.value_or(records::Settings())};
    std::list<Spare> started;
    lock.unlock();
    best_effort([&] {
      HelperProcess keeper = HelperProcess::start_keeper(*store_);
      keeper.channel().send(keeper::StartAhead{records::to_text(record)});
      keeper.reap();
      started.push_back(
          {std::move(record), std::move(keeper), deadline_after(keeper::StartAhead::kShelfLife)});
    });
    lock.lock();
    // Nothing more is started until the next creation, so that it has the cores to itself.
    if (started.empty() || spares_.size() + 1 >= count_) wanted_.reset();
    spares_.splice(spares_.end(), started);
  }
}

}  // namespace sandfork::local_provider
