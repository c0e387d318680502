#include "evals/core/excerpt.hpp"

#include <fmt/format.h>

namespace sandfork::evals {
namespace {

/// The approximate size of the note that replaces the middle of the text.
constexpr std::size_t kBytesOfNote = 40;
constexpr std::size_t kMostContinuationBytes = 3;

bool continues_character(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U; }

}  // namespace

std::string excerpt(std::string_view text, std::size_t bytes) {
  if (text.size() <= kBytesOfNote || text.size() - kBytesOfNote <= bytes) return std::string(text);
  const std::size_t half = bytes / 2;
  std::size_t from = half;
  std::size_t to = text.size() - half;
  for (std::size_t i = 0; i < kMostContinuationBytes; ++i) {
    if (from > 0 && continues_character(text[from])) --from;
    if (to < text.size() && continues_character(text[to])) ++to;
  }
  std::string_view start = text.substr(0, from);
  std::string_view end = text.substr(to);
  // Give up as much as half of either part in order to cut at a line end.
  if (const auto last = start.rfind('\n'); last != std::string_view::npos && last >= half / 2)
    start = start.substr(0, last);
  if (const auto first = end.find('\n'); first < half / 2) end.remove_prefix(first + 1);
  const char* gap = text.find('\n') == std::string_view::npos ? " " : "\n";
  return fmt::format("{0}{1}[{2} bytes are left out here]{1}{3}", start, gap,
                     text.size() - start.size() - end.size(), end);
}

}  // namespace sandfork::evals
