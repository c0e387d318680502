// The `Service` for Docker: each sandbox is a container, and each snapshot a committed image.
#pragma once

#include <list>
#include <mutex>

#include "remote/core/service.hpp"
#include "remote/docker/engine.hpp"

namespace sandfork::docker {

/// The label that holds `SandboxSpec::owner`, on each container and each image committed from one.
inline constexpr const char* kOwnerLabel = "sandfork.owner";
/// A snapshot's image has our id for it as its tag.
inline constexpr const char* kSnapshotRepository = "sandfork-snapshot";

/// Each container has the guest as its first process. Round trips use that process's stdin and
/// stdout, or those of a `docker exec` that is kept for reuse. Either connection is a bridge.
class Containers final : public remote::Service {
 public:
  explicit Containers(const std::string& host) : engine_(host) {}

  const Engine& engine() const { return engine_; }
  const remote::ApiClient& api() const override { return engine_.api(); }

  std::string create(const remote::SandboxSpec& spec) override;
  void finish_creation(const std::string& remote_id, const remote::SandboxSpec& spec,
                       const WaitContext& wait) override;
  remote::State state(const std::string& remote_id) override;
  std::vector<remote::ServiceSandbox> list() override { return list_with(kOwnerLabel); }
  /// Lists the containers that have a label, which is a key or `KEY=VALUE`.
  std::vector<remote::ServiceSandbox> list_with(const std::string& label) const;
  void destroy(const std::string& remote_id) override;

  remote::Batching batching() const override { return {std::size_t{1} << 20U}; }
  guest::StreamReply round_trip(const std::string& remote_id, const guest::StreamRequest& request,
                                const WaitContext& wait) override;

  void stop(const std::string& remote_id) override;
  void start(const std::string& remote_id, const remote::SandboxSpec& spec) override;
  std::string snapshot(const std::string& remote_id, const std::string& tag) override;
  bool snapshots_when_stopped() const override { return true; }
  void delete_snapshot(const std::string& snapshot) override;
  remote::OpenedPort forward(const std::string& remote_id, std::uint16_t port,
                             const ExposeOptions& options,
                             std::optional<std::uint16_t> earlier) override;
  Usage usage(const std::string& remote_id) override;

  /// Removes the unused volumes of other versions of the guest, and returns their names.
  std::vector<std::string> remove_old_volumes() const;

 private:
  struct Bridge {
    Bridge(std::string id, std::unique_ptr<Attachment> attachment)
        : container(std::move(id)), socket(attachment->fd()), channel(std::move(attachment)) {}

    std::string container;
    /// The socket under the channel.
    int socket;
    Channel channel;
  };

  Bridge take_bridge(const std::string& container);
  void keep_bridge(Bridge bridge);
  void drop_bridges(const std::string& container);

  void launch(const std::string& container);
  void fill_volume(const std::string& container) const;

  Engine engine_;
  std::mutex mutex_;
  /// The idle bridges, with the most recently used first.
  std::list<Bridge> idle_;
  /// The process that opened the idle bridges.
  pid_t process_ = 0;
};

/// Returns the query parameter that filters one of Docker's lists by a label.
std::pair<std::string, std::string> label_filter(const std::string& label);

}  // namespace sandfork::docker
