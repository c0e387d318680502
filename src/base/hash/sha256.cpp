#include "base/hash/sha256.hpp"

#include <array>

#include "base/errors.hpp"
#include "base/text/strings.hpp"

namespace sandfork {

Sha256::Sha256() { sha256_init(&context_); }

void Sha256::add(std::string_view bytes) {
  sha256_update(&context_, bytes.size(), reinterpret_cast<const std::uint8_t*>(bytes.data()));
}

Sha256& Sha256::add_field(std::string_view bytes) {
  add(std::to_string(bytes.size()) + ":");
  add(bytes);
  return *this;
}

std::string Sha256::finish() {
  std::array<std::uint8_t, SHA256_DIGEST_SIZE> digest{};
  sha256_digest(&context_, digest.size(), digest.data());
  return std::string(kDigestPrefix) + to_hex(digest);
}

std::string digest_of(std::string_view bytes) {
  Sha256 hash;
  hash.add(bytes);
  return hash.finish();
}

std::string digits_of(std::string_view digest) {
  if (!digest.starts_with(kDigestPrefix) ||
      digest.size() != kDigestPrefix.size() + (std::size_t{2} * SHA256_DIGEST_SIZE) ||
      digest.find_first_not_of("0123456789abcdef", kDigestPrefix.size()) !=
          std::string_view::npos) {
    fail_input(quote(digest) + " is not a SHA-256 digest");
  }
  return std::string(digest.substr(kDigestPrefix.size()));
}

}  // namespace sandfork
