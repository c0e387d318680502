#include "base/hash/base64.hpp"

#include <nettle/base64.h>

#include <cstdint>

#include "base/text/strings.hpp"

namespace sandfork {

std::string to_base64(std::string_view bytes) {
  std::string text(BASE64_ENCODE_RAW_LENGTH(bytes.size()), '\0');
  base64_encode_raw(text.data(), bytes.size(), reinterpret_cast<const std::uint8_t*>(bytes.data()));
  return text;
}

std::optional<std::string> from_base64(std::string_view text) {
  std::string bytes(BASE64_DECODE_LENGTH(text.size()), '\0');
  std::size_t size = bytes.size();
  base64_decode_ctx context{};
  base64_decode_init(&context);
  auto* out = reinterpret_cast<std::uint8_t*>(bytes.data());
  if (base64_decode_update(&context, &size, out, text.size(), text.data()) == 0 ||
      base64_decode_final(&context) == 0)
    return std::nullopt;
  bytes.resize(size);
  return bytes;
}

std::string jwt_claims(std::string_view token) {
  const auto parts = split(token, '.');
  if (parts.size() != 3) return "";
  std::string text = replace_all(replace_all(std::string(parts[1]), "-", "+"), "_", "/");
  while (text.size() % 4 != 0) text += '=';
  return from_base64(text).value_or("");
}

}  // namespace sandfork
