#include "base/text/strings.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

namespace sandfork {
namespace {

struct Character {
  std::size_t length = 0;  // The length is 0 if the bytes are not UTF-8.
  std::uint32_t code = 0;
};

// The C library's decoder depends on a locale, which neither a library nor a static init can set.
Character first_character(std::string_view bytes) {
  const auto lead = static_cast<unsigned char>(bytes[0]);
  if (lead < 0x80) return {1, lead};
  const auto length = static_cast<std::size_t>(std::countl_one(lead));
  if (length < 2 || length > 4 || length > bytes.size()) return {};
  std::uint32_t code = lead & (0x7FU >> length);
  for (const char byte : bytes.substr(1, length - 1)) {
    const auto next = static_cast<unsigned char>(byte);
    if ((next & 0xC0U) != 0x80) return {};
    code = (code << 6U) | (next & 0x3FU);
  }
  constexpr std::array<std::uint32_t, 5> kSmallest{0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
  if (code < kSmallest[length] || code > 0x10FFFF || surrogate) return {};
  return {length, code};
}

bool is_control(std::uint32_t code) {
  const bool reorders = (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
  return code < 0x20 || (code >= 0x7F && code < 0xA0) || reorders;
}

}  // namespace

bool is_utf8(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::size_t length = first_character(bytes).length;
    if (length == 0) return false;
    bytes.remove_prefix(length);
  }
  return true;
}

std::string printable(std::string_view bytes) {
  std::string text;
  while (!bytes.empty()) {
    const Character character = first_character(bytes);
    if (character.length > 0 && !is_control(character.code)) {
      text += bytes.substr(0, character.length);
      bytes.remove_prefix(character.length);
      continue;
    }
    const std::array byte{static_cast<unsigned char>(bytes[0])};
    text += byte[0] == '\n' ? "\\n" : "\\x" + to_hex(byte);
    bytes.remove_prefix(1);
  }
  return text;
}

std::string quote(std::string_view bytes) {
  constexpr std::size_t kLongest = 200;
  std::string text = "'";
  text += printable(bytes.substr(0, kLongest));
  text += bytes.size() > kLongest ? "...'" : "'";
  return text;
}

bool is_alphanumeric(std::string_view text, std::string_view or_else) {
  return std::ranges::all_of(text, [&](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
           or_else.find(c) != std::string_view::npos;
  });
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return lower;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::string replace_all(std::string text, std::string_view old, std::string_view with) {
  std::string result;
  std::size_t done = 0;
  for (std::size_t at = 0; (at = text.find(old, done)) != std::string::npos; done = at + old.size())
    result.append(text, done, at - done).append(with);
  if (done == 0) return text;
  result.append(text, done);
  return result;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (;;) {
    const std::size_t end = text.find(separator);
    parts.push_back(text.substr(0, end));
    if (end == std::string_view::npos) return parts;
    text.remove_prefix(end + 1);
  }
}

std::string join(std::span<const std::string> parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) {
    if (&part != parts.data()) text += separator;
    text += part;
  }
  return text;
}

std::string host_in_url(const std::string& host) {
  return host.find(':') == std::string::npos ? host : "[" + host + "]";
}

std::string to_hex(std::span<const unsigned char> bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (const unsigned byte : bytes) {
    text += kDigits[byte >> 4U];
    text += kDigits[byte & 0xFU];
  }
  return text;
}

std::string to_hex(std::string_view bytes) {
  return to_hex(std::span(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size()));
}

std::optional<std::string> from_hex(std::string_view text) {
  if (text.size() % 2 != 0) return std::nullopt;
  std::string bytes;
  for (; !text.empty(); text.remove_prefix(2)) {
    const std::string_view pair = text.substr(0, 2);
    unsigned char byte = 0;
    if (std::from_chars(pair.begin(), pair.end(), byte, 16).ptr != pair.end()) return std::nullopt;
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

}  // namespace sandfork
