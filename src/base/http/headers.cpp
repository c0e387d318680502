#include "base/http/headers.hpp"

#include "base/text/strings.hpp"

namespace sandfork::http {

std::optional<std::string> find_header(const Headers& headers, std::string_view name) {
  for (const auto& [its_name, value] : headers) {
    if (lower_case(its_name) == name) return value;
  }
  return std::nullopt;
}

void erase_header(Headers& headers, std::string_view name) {
  std::erase_if(headers, [&](const auto& header) { return lower_case(header.first) == name; });
}

Headers end_to_end(Headers headers) {
  const std::string named = lower_case(find_header(headers, "connection").value_or(""));
  for (const std::string_view name : split(named, ',')) erase_header(headers, trimmed(name));
  for (const char* name : {"connection", "keep-alive", "proxy-authenticate", "proxy-authorization",
                           "proxy-connection", "te", "trailer", "transfer-encoding", "upgrade"}) {
    erase_header(headers, name);
  }
  return headers;
}

}  // namespace sandfork::http
