// Keeps a few keepers started ahead, each with an init that lacks only its files. The next
// sandboxes then take a fraction of the time to create.
#pragma once

#include <condition_variable>
#include <list>
#include <mutex>
#include <optional>
#include <thread>

#include "api/records/records.hpp"
#include "local/client/helper_process.hpp"

namespace sandfork::local_provider {

/// A spare keeper has its cgroups and its seccomp filter already, so it suits only a sandbox with
/// the same limits and setting for rename assist. The spares follow the latest creations in that.
class SpareKeepers {
 public:
  struct Spare {
    /// Has the id that the sandbox must get.
    records::SandboxRecord record;
    HelperProcess keeper;
    Deadline expiry;
  };

  SpareKeepers(std::shared_ptr<const store::Store> store, std::size_t count);
  SpareKeepers(const SpareKeepers&) = delete;
  SpareKeepers& operator=(const SpareKeepers&) = delete;
  /// Returns once the unused keepers have cleaned up.
  ~SpareKeepers();

  std::size_t count() const { return count_; }
  /// Whether this is a copy in a child of the process that made it, which must not touch it.
  bool is_inherited() const;

  /// Returns nothing if no spare suits a sandbox with these settings.
  std::optional<Spare> take(const records::Settings& settings);
  /// Starts spares for these settings in the background, up to the count.
  void refill(const records::Settings& settings);

 private:
  void start_spares(const std::stop_token& stop);

  std::shared_ptr<const store::Store> store_;
  std::size_t count_;
  pid_t owner_;
  std::mutex mutex_;
  std::condition_variable_any wanted_changed_;
  std::optional<records::Settings> wanted_;
  /// The oldest is first.
  std::list<Spare> spares_;
  std::jthread starter_;
};

}  // namespace sandfork::local_provider
