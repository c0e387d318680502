#include "images/sha256.hpp"

#include <openssl/sha.h>

#include <array>

#include "base/errors.hpp"
#include "base/text.hpp"

namespace sandfork::images {
namespace {

void require_hashed(int result) {
  if (result != 1) fail(ErrorCode::internal, "OpenSSL cannot compute SHA-256");
}

}  // namespace

Sha256::Sha256() : context_(EVP_MD_CTX_new(), &EVP_MD_CTX_free) {
  require_hashed(EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr));
}

void Sha256::add(std::string_view bytes) {
  require_hashed(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()));
}

std::string Sha256::finish() {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  require_hashed(EVP_DigestFinal_ex(context_.get(), digest.data(), nullptr));
  return "sha256:" + to_hex(digest);
}

}  // namespace sandfork::images
