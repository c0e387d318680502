#pragma once

#include <string>

#include "images/protocol.hpp"

namespace sandfork::images {

/// The helper's line to its client during long work.
class Reporter {
 public:
  explicit Reporter(Channel& client) : client_(&client) {}

  void step(const std::string& text) { client_->send(Report{text, false}); }
  void notice(const std::string& text) { client_->send(Report{text, true}); }

  /// Waits until `fd` is readable, or the deadline. Throws `cancelled` if the client has given up.
  bool wait(int fd, Deadline deadline = {}) const;
  void require_wanted() const { wait(-1, Clock::now()); }

 private:
  Channel* client_;
};

}  // namespace sandfork::images
