#include "diff/binary_hunk.hpp"

#include <zlib.h>

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "base/errors.hpp"
#include "base/text/strings.hpp"

namespace sandfork::diff {
namespace {

constexpr std::string_view kDigits =
    "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
constexpr std::string_view kLiteral = "literal ";

/// One line of git's base 85, for at most 52 bytes. Its first letter gives their number.
void append_base85(std::string& text, std::span<const Bytef> bytes) {
  text += kDigits[9 + bytes.size()];
  for (std::size_t at = 0; at < bytes.size(); at += 4) {
    std::uint32_t group = 0;
    for (std::size_t i = at; i < at + 4; ++i)
      group = (group << 8U) | (i < bytes.size() ? bytes[i] : 0U);
    text.append(5, '0');
    for (auto digit = text.rbegin(); group > 0; ++digit, group /= 85) *digit = kDigits[group % 85];
  }
  text += '\n';
}

/// Decodes one line of git's base 85. A character that is not one of its digits gives wrong bytes,
/// which zlib then rejects.
void read_base85(std::string_view line, std::vector<Bytef>& bytes) {
  if (line.empty()) return;
  const std::size_t end = bytes.size() + kDigits.find(line[0]) - 9;
  for (line.remove_prefix(1); line.size() >= 5; line.remove_prefix(5)) {
    std::uint32_t group = 0;
    for (const char digit : line.substr(0, 5))
      group = (group * 85) + static_cast<std::uint32_t>(kDigits.find(digit));
    for (const unsigned shift : {24U, 16U, 8U, 0U})
      bytes.push_back(static_cast<Bytef>(group >> shift));
  }
  bytes.resize(std::min(bytes.size(), end));
}

}  // namespace

std::optional<std::string> literal_hunk(std::string_view content, std::size_t room) {
  std::vector<Bytef> deflated(std::min<std::size_t>(::compressBound(content.size()), room));
  uLongf size = deflated.size();
  const int result =
      ::compress2(deflated.data(), &size, reinterpret_cast<const Bytef*>(content.data()),
                  content.size(), Z_BEST_SPEED);
  if (result == Z_MEM_ERROR) fail(ErrorCode::exhausted, "out of memory");
  if (result != Z_OK) return std::nullopt;
  std::string text = std::string(kLiteral) + std::to_string(content.size()) + "\n";
  constexpr std::size_t kLineBytes = 52;
  for (std::size_t at = 0; at < size; at += kLineBytes)
    append_base85(text, std::span(deflated).subspan(at, std::min(kLineBytes, size - at)));
  return text + "\n";
}

std::optional<std::string> take_literal_hunk(std::string_view& text, std::size_t largest) {
  if (!text.starts_with(kLiteral)) return std::nullopt;
  const std::size_t end = text.find("\n\n");
  if (end == std::string_view::npos) return std::nullopt;
  const auto lines = split(text.substr(0, end), '\n');
  const auto size = parse_number<std::size_t>(lines[0].substr(kLiteral.size()));
  if (!size || *size > largest) return std::nullopt;
  std::vector<Bytef> deflated;
  for (const std::string_view line : std::span(lines).subspan(1)) read_base85(line, deflated);
  std::string content(*size, '\0');
  uLongf filled = content.size();
  if (::uncompress(reinterpret_cast<Bytef*>(content.data()), &filled, deflated.data(),
                   deflated.size()) != Z_OK ||
      filled != content.size())
    return std::nullopt;
  text.remove_prefix(end + 2);
  return content;
}

}  // namespace sandfork::diff
