// Our line to a Ray cluster: a Python process, since that is the language Ray's driver is in.
// python/sandfork/_ray_driver.py is its other end, and describes the messages.
#pragma once

#include <future>
#include <map>
#include <mutex>
#include <string>
#include <thread>

#include <sandfork/storage.hpp>

#include "base/json/json.hpp"
#include "base/sys/process.hpp"

namespace sandfork::ray {

/// Safe to share between threads. When it goes, the orders that are under way are cancelled.
class RayDriver {
 public:
  /// Waits until it is connected.
  RayDriver(const std::string& address, const std::stop_token& stop);
  RayDriver(const RayDriver&) = delete;
  RayDriver& operator=(const RayDriver&) = delete;
  ~RayDriver();

  /// When it connected.
  std::size_t nodes() const { return nodes_; }
  std::size_t cpus() const { return cpus_; }

  /// Keeps them for all orders that name the number which it returns.
  std::size_t put_files(const std::string& files);
  /// Waits until a node has made it, and returns the outcome. Ray prefers a node that has made one
  /// with the same `start`. Throws `evals::Outage` if the cluster is lost, and another error if no
  /// node has made this order.
  std::string carry_out(const std::string& order, std::size_t files, const std::string& start,
                        const TaskOptions& options);

 private:
  struct Message {
    Json head;
    std::string body{};
  };

  struct Awaited {
    std::promise<Message> answer;
    OnProgress on_progress;
  };

  RayDriver(const std::string& address, std::pair<Fd, Fd> line);
  /// Returns a null head at the end.
  Message receive(const WaitContext& wait_context);
  void send(const Json& head, const std::string& body);
  void pass_on_answers(const std::stop_token& stop);
  void settle(std::size_t number, Message answer);
  void tell(std::size_t number, const std::string& notice);

  Fd line_;
  Child python_;
  std::string unread_;
  std::size_t nodes_ = 0;
  std::size_t cpus_ = 0;
  std::mutex sending_;
  std::mutex mutex_;
  std::size_t last_number_ = 0;
  std::map<std::size_t, Awaited> awaited_;
  /// Why no more answers will come.
  std::string failure_;
  std::jthread reader_;
};

}  // namespace sandfork::ray
