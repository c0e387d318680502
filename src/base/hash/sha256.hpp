// Computes SHA-256 digests with nettle, which loads in a tenth of the time that OpenSSL takes.
#pragma once

#include <nettle/sha2.h>

#include <string>
#include <string_view>

namespace sandfork {

inline constexpr std::string_view kDigestPrefix = "sha256:";

class Sha256 {
 public:
  Sha256();

  void add(std::string_view bytes);
  /// Adds the bytes with their length, so that no two lists of fields hash alike.
  Sha256& add_field(std::string_view bytes);
  /// Returns `sha256:` and 64 hexadecimal digits.
  std::string finish();

 private:
  sha256_ctx context_{};
};

std::string digest_of(std::string_view bytes);
/// Returns the digits of a digest. It fails on any other text, so the result is safe in a path.
std::string digits_of(std::string_view digest);

}  // namespace sandfork
