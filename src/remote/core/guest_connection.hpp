// The host's side of the guest's protocol: channels to a remote sandbox, made of round trips.
#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "exec/client/job_process.hpp"
#include "remote/core/provider_state.hpp"

namespace sandfork::remote {

/// Returns the bytes of the guest's executable.
std::string guest_program();

class GuestConnection final : public exec::SandboxConnection {
 public:
  GuestConnection(std::shared_ptr<ProviderState> provider_state, const SandboxEntry& entry);

  Channel connect() const override;
  /// Whether the guest answered in the last ten seconds.
  bool is_awake() const;

 private:
  class StreamTransport;

  /// Retries while that may help, and otherwise fails with what became of the sandbox.
  guest::StreamReply round_trip(const guest::StreamRequest& request, const WaitContext& wait) const;
  void require_running_in_store() const;
  void require_running_at_service() const;
  Error explain_hangup() const override;

  std::shared_ptr<ProviderState> state_;
  std::string id_;
  std::string remote_id_;
  mutable std::atomic<Clock::time_point> last_reply_{};
  /// The time at which to renew the lease, which is never if the sandbox has a `ttl`.
  mutable std::atomic<Clock::time_point> next_renewal_;
};

}  // namespace sandfork::remote
