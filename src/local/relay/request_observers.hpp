// Reports the broker's requests and responses to the clients that asked to observe them.
#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <mutex>
#include <vector>

#include "local/common/network/protocol.hpp"

namespace sandfork::relay {

/// The set of observing clients. It is thread-safe.
class RequestObservers {
  struct Observer {
    std::mutex mutex;
    Channel channel;
  };

 public:
  /// Collects one request, and reports it on destruction to the clients that were observing when it
  /// began. Their channels stay open until then.
  class Recording {
   public:
    Recording(RequestObservers& observers, network::Observed request);
    Recording(const Recording&) = delete;
    Recording& operator=(const Recording&) = delete;
    ~Recording();

    void add_request_body(std::string_view bytes) { keep(request_body_, bytes); }
    void add_response_body(std::string_view bytes) { keep(response_body_, bytes); }
    network::Observed& observed() { return observed_; }

   private:
    void keep(std::string& body, std::string_view bytes);
    void report_to(Observer& observer) const;

    RequestObservers* owner_;
    std::vector<std::shared_ptr<Observer>> recipients_;
    Clock::time_point started_ = Clock::now();
    network::Observed observed_;
    std::string request_body_;
    std::string response_body_;
  };

  /// Keeps the client in the set until it has finished sending.
  void serve(Channel client);

 private:
  std::mutex mutex_;
  std::list<std::shared_ptr<Observer>> observers_;
  std::atomic<std::size_t> bytes_held_ = 0;
};

}  // namespace sandfork::relay
