#pragma once

#include <atomic>
#include <list>
#include <memory>
#include <mutex>
#include <vector>

#include "local/common/network/protocol.hpp"

namespace sandfork::relay {

/// The clients that want to hear of brokered requests. Safe to use from any thread.
class Observers {
  struct Observer {
    std::mutex mutex;
    Channel channel;
  };

 public:
  /// Collects one request for those who observed when it began, and reports it as it ends. They are
  /// not hung up on before that.
  class Recording {
   public:
    Recording(Observers& observers, network::Observed request);
    Recording(const Recording&) = delete;
    Recording& operator=(const Recording&) = delete;
    ~Recording();

    void add_request_body(std::string_view bytes) { keep(request_body_, bytes); }
    void add_response_body(std::string_view bytes) { keep(response_body_, bytes); }
    network::Observed& facts() { return facts_; }

   private:
    void keep(std::string& body, std::string_view bytes);
    void report_to(Observer& observer) const;

    Observers* observers_;
    std::vector<std::shared_ptr<Observer>> audience_;
    Clock::time_point started_ = Clock::now();
    network::Observed facts_;
    std::string request_body_;
    std::string response_body_;
  };

  /// Returns when the client has had enough.
  void serve(Channel client);

 private:
  std::mutex mutex_;
  std::list<std::shared_ptr<Observer>> present_;
  std::atomic<std::size_t> bytes_held_ = 0;
};

}  // namespace sandfork::relay
