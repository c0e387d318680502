#include "apps/e2b_server/capacity.hpp"

namespace sandfork::e2b_server {

/// Needs the quota's mutex.
bool Quota::Share::take(std::uint64_t amount) {
  const std::uint64_t available = quota_->left_ + amount_;
  if (amount > available) return false;
  if (amount < amount_) quota_->returned_.notify_all();
  quota_->left_ = available - amount;
  amount_ = amount;
  return true;
}

bool Quota::Share::try_resize(std::uint64_t amount) {
  if (amount == amount_) return true;
  const std::scoped_lock lock(quota_->mutex_);
  return take(amount);
}

bool Quota::Share::resize(std::uint64_t amount, std::chrono::seconds longest_wait,
                          const std::stop_token& stop) {
  if (amount_ != 0 || amount == 0) return try_resize(amount);
  std::unique_lock lock(quota_->mutex_);
  return quota_->returned_.wait_for(lock, stop, longest_wait, [&] { return take(amount); });
}

}  // namespace sandfork::e2b_server
