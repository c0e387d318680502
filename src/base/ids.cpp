#include "base/ids.hpp"

#include <unistd.h>

#include <array>

#include "base/errors.hpp"
#include "base/text/strings.hpp"

namespace sandfork {
namespace {
constexpr std::size_t kRandomBytes = 8;
}  // namespace

std::string random_id(std::string_view prefix) {
  std::array<unsigned char, kRandomBytes> bytes{};
  check(::getentropy(bytes.data(), bytes.size()), "get random bytes");
  return std::string(prefix) + "-" + to_hex(bytes);
}

bool is_id(std::string_view text) {
  const std::size_t dash = text.find_first_not_of("abcdefghijklmnopqrstuvwxyz");
  if (dash == 0 || dash == std::string_view::npos || text[dash] != '-') return false;
  const std::string_view digits = text.substr(dash + 1);
  return digits.size() == 2 * kRandomBytes &&
         digits.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

std::uint64_t stable_hash(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : text) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return hash;
}

}  // namespace sandfork
