// What all connections share: the number of requests in progress, and the memory for messages.
#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <stop_token>

#include "apps/e2b_server/limits.hpp"

namespace sandfork::e2b_server {

/// An amount that threads take shares of.
class Quota {
 public:
  explicit Quota(std::uint64_t total) : left_(total) {}

  /// It starts empty, and gives back what it has when it goes. It is for one thread.
  class Share {
   public:
    explicit Share(Quota& quota) : quota_(&quota) {}
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;
    ~Share() { try_resize(0); }

    /// Returns false, and stays as it is, if too little is left.
    bool try_resize(std::uint64_t amount);
    /// The same, but an empty share waits for others to give some back. One that is not empty does
    /// not, since two such could wait for each other.
    bool resize(std::uint64_t amount, std::chrono::seconds longest_wait,
                const std::stop_token& stop);

   private:
    bool take(std::uint64_t amount);

    Quota* quota_;
    std::uint64_t amount_ = 0;
  };

 private:
  std::mutex mutex_;
  std::condition_variable_any returned_;
  std::uint64_t left_;
};

/// How long a request can keep its connection, which decides what part of the reserve it may use.
enum class RequestKind : std::uint8_t {
  /// It lasts as long as a client or a sandbox likes: a command, a watch, input, a file's content,
  /// or a request to a port. It cannot use the reserve.
  stream,
  /// It ends by itself, but many can come at once: a creation, a snapshot, or any other call to a
  /// sandbox. It can use `kReserveForCalls` of the reserve.
  call,
  /// It lists, changes or ends what exists. It can use the whole reserve.
  control,
};

struct Capacity {
  explicit Capacity(std::size_t max_connections) : requests(max_connections) {}

  Quota requests;
  Quota reserve_for_calls{kReserveForCalls};
  /// These two are apart so that clients which send slowly hold up only other long messages.
  Quota memory_for_receiving{kMemoryForReceiving};
  Quota memory_for_json{kMemoryForJson};
};

}  // namespace sandfork::e2b_server
