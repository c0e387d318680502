#pragma once

#include <openssl/evp.h>

#include <memory>
#include <string>
#include <string_view>

namespace sandfork::images {

class Sha256 {
 public:
  Sha256();

  void add(std::string_view bytes);
  /// `sha256:` and 64 hexadecimal digits.
  std::string finish();

 private:
  std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context_;
};

}  // namespace sandfork::images
