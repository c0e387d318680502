// Splits, joins, escapes and parses text, whatever the locale.
#pragma once

#include <charconv>
#include <concepts>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace sandfork {

bool is_utf8(std::string_view bytes);

/// Returns one line that is safe to show. Control characters and stray bytes become `\n` or `\x1b`.
std::string printable(std::string_view bytes);

/// Returns the `printable` text in quotes, shortened if it is very long.
std::string quote(std::string_view bytes);

/// Returns whether the text holds only ASCII letters, digits and the characters of `or_else`.
bool is_alphanumeric(std::string_view text, std::string_view or_else = {});
/// Changes only ASCII letters.
std::string lower_case(std::string_view text);
/// Removes spaces, tabs and line ends from both ends.
std::string_view trimmed(std::string_view text);
std::string replace_all(std::string text, std::string_view old, std::string_view with);

std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(std::span<const std::string> parts, std::string_view separator);
/// Puts brackets around an IPv6 address, and leaves any other host as it is.
std::string host_in_url(const std::string& host);
std::string to_hex(std::span<const unsigned char> bytes);
std::string to_hex(std::string_view bytes);
std::optional<std::string> from_hex(std::string_view text);

/// Accepts decimal digits and nothing else.
template <std::integral Number>
std::optional<Number> parse_number(std::string_view text) {
  if (text.starts_with('-')) return std::nullopt;
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return number;
}

}  // namespace sandfork
