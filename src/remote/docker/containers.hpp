#pragma once

#include <list>
#include <mutex>

#include "remote/core/service.hpp"
#include "remote/docker/engine.hpp"

namespace sandfork::docker {

/// On each container, and so on each image that is committed from one: `Order::owner`.
inline constexpr const char* kOwnerLabel = "sandfork.owner";
/// A snapshot's image has our id for it as its tag.
inline constexpr const char* kSnapshotRepository = "sandfork-snapshot";

/// Each container has the guest as its first process. Exchanges go over that one's stdin and
/// stdout, or over those of a `docker exec` that is kept for the next.
class Containers final : public remote::Service {
 public:
  explicit Containers(const std::string& host) : engine_(host) {}

  const Engine& engine() const { return engine_; }
  const remote::Api& api() const override { return engine_.api(); }

  std::string create(const remote::Order& order) override;
  void finish_creation(const std::string& native, const remote::Order& order,
                       const WaitContext& wait_context) override;
  remote::State state(const std::string& native) override;
  std::vector<remote::Listed> list() override { return list_with(kOwnerLabel); }
  /// `label` is a key, or `KEY=VALUE`.
  std::vector<remote::Listed> list_with(const std::string& label) const;
  void destroy(const std::string& native) override;

  remote::Pace pace() const override { return {std::size_t{1} << 20U}; }
  guest::Exchanged exchange(const std::string& native, const guest::Exchange& exchange,
                            const WaitContext& wait_context) override;

  void stop(const std::string& native) override;
  void start(const std::string& native, const remote::Order& order) override;
  std::string snapshot(const std::string& native, const std::string& tag) override;
  bool snapshots_when_stopped() const override { return true; }
  void delete_snapshot(const std::string& snapshot) override;
  remote::Exposure forward(const std::string& native, std::uint16_t port,
                           const ExposeOptions& options,
                           std::optional<std::uint16_t> earlier) override;
  Usage usage(const std::string& native) override;

  /// Those of other versions of the guest that no container has. Returns their names.
  std::vector<std::string> remove_old_volumes() const;

 private:
  struct Bridge {
    std::string container;
    /// Of the channel's carrier.
    int socket;
    Channel channel;
  };

  static Bridge bridge_over(const std::string& container, Attachment attachment);
  Bridge take_bridge(const std::string& container);
  void keep_bridge(Bridge bridge);
  void drop_bridges(const std::string& container);

  void launch(const std::string& container);
  void fill_volume(const std::string& container) const;

  Engine engine_;
  std::mutex mutex_;
  /// The latest first.
  std::list<Bridge> idle_;
  /// The process whose bridges those are.
  pid_t process_ = 0;
};

/// For the query of a list.
std::pair<std::string, std::string> label_filter(const std::string& label);

}  // namespace sandfork::docker
