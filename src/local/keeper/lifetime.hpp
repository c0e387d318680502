// Watches what ends a sandbox with no client present: its owner's death, its `ttl` and its expiry.
#pragma once

#include <functional>
#include <optional>

#include "api/expiry.hpp"
#include "api/records/records.hpp"
#include "exec/processes/poll_set.hpp"

namespace sandfork::keeper {

class Lifetime {
 public:
  Lifetime(const records::SandboxRecord& record, const std::optional<Expiry>& expiry);

  /// Whether something will destroy the sandbox, so that it needs a keeper even while stopped.
  bool is_limited() const;
  bool is_scoped() const { return is_scoped_; }
  /// Returns what has to be done to the sandbox now, if anything.
  std::optional<Expiry::Action> due_action() const;
  /// Calls `on_due` when `due_action` has an answer.
  void watch(exec::PollSet& set, const std::function<void()>& on_due) const;

 private:
  bool is_scoped_;
  Fd owner_;
  Fd ttl_timer_;
  std::optional<Expiry> expiry_;
  Fd expiry_timer_;
};

}  // namespace sandfork::keeper
