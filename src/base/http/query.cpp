#include "base/http/query.hpp"

#include "base/text/strings.hpp"

namespace sandfork::http {

std::string url_decoded(std::string_view text) {
  std::string decoded;
  while (!text.empty()) {
    const bool may_be_escape = text.size() >= 3 && text[0] == '%';
    const auto byte = may_be_escape ? from_hex(lower_case(text.substr(1, 2))) : std::nullopt;
    decoded += byte ? std::string_view(*byte) : text.substr(0, 1);
    text.remove_prefix(byte ? 3 : 1);
  }
  return decoded;
}

std::map<std::string, std::string> parse_query(std::string_view query) {
  const std::string spaced = replace_all(std::string(query), "+", " ");
  std::map<std::string, std::string> values;
  for (const std::string_view pair : split(spaced, '&')) {
    if (pair.empty()) continue;
    const std::string_view name = pair.substr(0, pair.find('='));
    const std::string value = url_decoded(pair.substr(std::min(name.size() + 1, pair.size())));
    const auto [entry, is_new] = values.emplace(url_decoded(name), value);
    if (!is_new) entry->second += "," + value;
  }
  return values;
}

}  // namespace sandfork::http
