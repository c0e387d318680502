// Docker's Engine API. Paths carry no version, since no one version is taken by both old and new
// daemons, and what we use is the same in all.
#pragma once

#include <string>
#include <vector>

#include "remote/core/api.hpp"

namespace sandfork::docker {

/// The stdin and stdout of a process in a container.
class Attachment {
 public:
  explicit Attachment(Fd socket) : socket_(std::move(socket)) {}

  int fd() const { return socket_.get(); }
  /// Returns false if it has ended.
  bool write(std::string_view bytes, const WaitContext& wait_context = {}) const;
  /// Waits for output. Returns none at the end.
  std::string read(const WaitContext& wait_context = {});

 private:
  Fd socket_;
  /// Docker puts a header before each piece of output.
  std::string header_;
  std::size_t left_ = 0;
};

class Engine {
 public:
  /// As `DOCKER_HOST` gives it.
  explicit Engine(const std::string& host);

  const std::string& host() const { return host_; }
  const remote::Api& api() const { return api_; }

  /// To a container's first process. It may be yet to start.
  Attachment attach(const std::string& container) const;
  /// Starts a program as root.
  Attachment execute(const std::string& container, const std::vector<std::string>& argv) const;

  /// For a call whose reply is a stream of messages, any of which may be its failure. That gets
  /// `code`.
  void follow(remote::Call call, ErrorCode code,
              const std::function<void(const Json&)>& on_message) const;

 private:
  Attachment take_over(const std::string& path, const std::string& body) const;

  std::string host_;
  remote::Api::Endpoint endpoint_;
  remote::Api api_;
};

}  // namespace sandfork::docker
