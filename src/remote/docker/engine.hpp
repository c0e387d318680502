// The client of Docker's Engine API. Paths carry no version, since no one version is accepted by
// both old and new daemons, and the calls that we use are the same in all.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/ipc/channel.hpp"
#include "remote/core/api_client.hpp"

namespace sandfork::docker {

/// The stdin and stdout of a process in a container.
class Attachment final : public Transport {
 public:
  explicit Attachment(Fd socket) : socket_(std::move(socket)) {}

  int fd() const { return socket_.get(); }
  bool send(std::string_view bytes, const WaitContext& wait) override;
  std::string receive(const WaitContext& wait) override;

 private:
  Fd socket_;
  /// Docker puts a header before each piece of output.
  std::string header_;
  std::size_t left_ = 0;
};

class Engine {
 public:
  /// `host` has the form of `DOCKER_HOST`.
  explicit Engine(const std::string& host);

  const std::string& host() const { return host_; }
  const remote::ApiClient& api() const { return api_; }

  /// Attaches to a container's first process, which need not have started yet.
  std::unique_ptr<Attachment> attach(const std::string& container) const;
  /// Starts a program as root.
  std::unique_ptr<Attachment> execute(const std::string& container,
                                      const std::vector<std::string>& argv) const;

  /// Tries once to delete an image or a volume. Docker refuses if it is in use.
  bool try_delete(const std::string& path) const {
    return api_.attempt({"DELETE", path}).status / 100 == 2;
  }
  /// Sends a request whose reply is a stream of messages. An error among them is thrown as `code`.
  void follow(remote::ApiRequest call, ErrorCode code,
              const std::function<void(const Json&)>& on_message) const;

 private:
  std::unique_ptr<Attachment> take_over(const std::string& path, const std::string& body) const;

  std::string host_;
  remote::ApiClient::Endpoint endpoint_;
  remote::ApiClient api_;
};

}  // namespace sandfork::docker
