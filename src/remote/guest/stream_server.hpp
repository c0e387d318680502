// The guest's main loop. It applies each stream request to its stream, and replies when it is due.
#pragma once

#include <deque>
#include <list>
#include <map>

#include "remote/guest/request_handler.hpp"
#include "remote/guest/stream.hpp"

namespace sandfork::guest {

class StreamServer {
 public:
  /// All signals must be blocked.
  StreamServer(Fd listener, uid_t login);

  RequestHandler& handler() { return handler_; }
  void add_client(Fd socket);
  /// Serves until SIGTERM arrives.
  void run();

 private:
  struct Client {
    Channel channel;
    /// The request that awaits its reply, without its input.
    std::optional<StreamRequest> request{};
    Deadline deadline{};
  };
  using Streams = std::map<std::string, GuestStream>;

  void receive(Client& client);
  void apply_request(Client& client, StreamRequest request);
  GuestStream* find(const std::string& id);
  Deadline reply_due(const Client& client);
  void reply_if_due(Client& client);
  void retire_streams();

  Fd listener_;
  uid_t login_;
  RequestHandler handler_;
  std::list<Client> clients_;
  Streams open_;
  /// Ended streams are kept, so that a repeated request gets the same reply and runs nothing again.
  Streams ended_;
  std::deque<std::string> ended_order_;
};

}  // namespace sandfork::guest
