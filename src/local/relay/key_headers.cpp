#include "local/relay/key_headers.hpp"

#include <algorithm>
#include <array>

#include "base/text/strings.hpp"

namespace sandfork::relay {
namespace {

/// Vendors run words together, as in `apikey` and `X-StorageApi-Token`, so each is looked for
/// anywhere in the name.
constexpr std::array kCredentialWords{"auth", "bearer", "cookie", "credential", "jwt",
                                      "key",  "passw",  "secret", "token"};

/// These mark a key or a token that only identifies something, such as `Idempotency-Key`,
/// `x-ms-documentdb-partitionkey` or the object metadata in `x-amz-meta-key`.
constexpr std::array kIdentifierWords{"-meta-",     "cache",     "continuation", "dedup",
                                      "encryption", "idempoten", "keyword",      "page-token",
                                      "partition",  "routing",   "surrogate",    "websocket"};

}  // namespace

bool may_hold_key(std::string_view header, std::string_view named) {
  if (!named.empty()) return lower_case(header) == lower_case(named);
  // Many servers read `_` as `-`.
  std::string name = replace_all(lower_case(header), "_", "-");
  // So that `auth` does not match `author` or `authority`.
  if (name.find("authoriz") == std::string::npos && name.find("authoris") == std::string::npos)
    name = replace_all(std::move(name), "author", " ");
  const auto is_in_name = [&](const char* word) { return name.find(word) != std::string::npos; };
  return std::ranges::any_of(kCredentialWords, is_in_name) &&
         std::ranges::none_of(kIdentifierWords, is_in_name);
}

}  // namespace sandfork::relay
