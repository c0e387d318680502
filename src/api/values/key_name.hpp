#pragma once

#include <string>

namespace sandfork {

/// How a secret or a route names a key: `VAR`, or `VAR:HEADER` if only that header may get it.
struct KeyName {
  std::string variable;
  std::string header;
};

inline KeyName parse_key_name(const std::string& text) {
  const std::size_t colon = text.find(':');
  return {text.substr(0, colon), colon == std::string::npos ? "" : text.substr(colon + 1)};
}

}  // namespace sandfork
