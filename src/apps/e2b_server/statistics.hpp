#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>

#include "apps/e2b_server/leases.hpp"

namespace sandfork::e2b_server {

/// For Prometheus.
class Statistics {
 public:
  /// `plane` is `control`, `sandbox` or `port`.
  void count(const std::string& plane, int status, std::chrono::duration<double> time);
  std::string to_text(const Leases& leases) const;

  std::atomic<std::size_t> connections = 0;

 private:
  mutable std::mutex mutex_;
  /// By their labels.
  std::map<std::string, std::uint64_t> requests_;
  std::map<std::string, double> seconds_;
};

}  // namespace sandfork::e2b_server
