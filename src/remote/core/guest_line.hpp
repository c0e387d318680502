#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "exec/client/connection.hpp"
#include "remote/core/fleet.hpp"

namespace sandfork::remote {

/// The bytes of the guest.
std::string guest_program();

/// The way to one sandbox's guest.
class GuestLine final : public exec::Connection {
 public:
  GuestLine(std::shared_ptr<Fleet> fleet, const SandboxEntry& entry);

  Channel connect() const override;
  /// Whether it answered a moment ago.
  bool is_awake() const;

 private:
  class Conversation;

  /// Tries again while that may help, and otherwise says what became of the sandbox.
  guest::Exchanged exchange(const guest::Exchange& exchange, const WaitContext& wait_context) const;
  void require_running_in_ledger() const;
  void require_running_at_service() const;
  Error explain_hangup() const override;

  std::shared_ptr<Fleet> fleet_;
  std::string id_;
  std::string native_;
  mutable std::atomic<Clock::time_point> last_answer_{};
  /// Never, if the sandbox has a `ttl`.
  mutable std::atomic<Clock::time_point> next_renewal_;
};

}  // namespace sandfork::remote
