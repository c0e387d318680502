#pragma once

#include <deque>
#include <list>
#include <map>

#include "remote/guest/conversation.hpp"
#include "remote/guest/machine.hpp"

namespace sandfork::guest {

/// Takes exchanges from those who come to the door, and answers each when it is due.
class Server {
 public:
  /// All signals must be blocked.
  Server(Fd door, uid_t login);

  Machine& machine() { return machine_; }
  void add_client(Fd socket);
  /// Until SIGTERM.
  void run();

 private:
  struct Client {
    Channel channel;
    /// The one that it waits for an answer to, without its input.
    std::optional<Exchange> exchange{};
    Deadline deadline{};
  };
  using Conversations = std::map<std::string, Conversation>;

  void hear(Client& client);
  void begin(Client& client, Exchange exchange);
  Conversation* find(const std::string& id);
  Deadline answer_due(const Client& client);
  void answer_if_due(Client& client);
  void retire_conversations();

  Fd door_;
  uid_t login_;
  Machine machine_;
  std::list<Client> clients_;
  Conversations open_;
  /// Kept so that an exchange which is repeated gets the same answer, and does nothing again.
  Conversations ended_;
  std::deque<std::string> ended_order_;
};

}  // namespace sandfork::guest
