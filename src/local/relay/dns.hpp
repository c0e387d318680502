// The sandbox's name server.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/sys/fd.hpp"
#include "local/relay/gate.hpp"

namespace sandfork::relay {

struct Question {
  /// Returns nothing for what is not a query with one question.
  static std::optional<Question> parse(std::string_view message);

  /// In DNS's text form, with odd bytes escaped.
  std::string name;
  std::uint16_t type = 0;
  /// The header and the question.
  std::string_view bytes;
};

/// Returns nothing for what deserves no answer.
std::optional<std::string> answer_datagram(Gate& gate, std::string_view query);
void serve_dns_stream(Gate& gate, const Fd& socket);

}  // namespace sandfork::relay
