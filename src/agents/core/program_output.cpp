#include "agents/core/program_output.hpp"

#include <algorithm>
#include <vector>

#include "base/text/lines.hpp"

namespace sandfork::agents {
namespace {

constexpr std::size_t kHalf = 8192;

}  // namespace

void Excerpt::add(std::string_view bytes) {
  size_ += bytes.size();
  const std::size_t room = std::min(kHalf - start_.size(), bytes.size());
  start_ += bytes.substr(0, room);
  end_ += bytes.substr(room);
  if (end_.size() > kHalf) end_.erase(0, end_.size() - kHalf);
}

std::string Excerpt::text() const {
  if (size_ == start_.size() + end_.size()) return start_ + end_;
  std::string_view start = start_;
  std::string_view end = end_;
  if (const std::size_t at = start.rfind('\n'); at != std::string_view::npos)
    start = start.substr(0, at + 1);
  if (const std::size_t at = end.find('\n'); at < end.size() - 1) end.remove_prefix(at + 1);
  return std::string(start) + (start.ends_with('\n') ? "[" : "\n[") +
         std::to_string(size_ - start.size() - end.size()) + " bytes are left out here]\n" +
         std::string(end);
}

std::string output_tail(std::string_view output) {
  constexpr std::size_t kMostLines = 5;
  constexpr std::size_t kMostBytes = 800;
  std::vector<std::string> tail;
  Lines lines([&](const std::string& line) {
    if (tail.size() == kMostLines) tail.erase(tail.begin());
    tail.emplace_back(trimmed(line));
  });
  const std::size_t start = output.size() - std::min(output.size(), kMostBytes);
  // `Mask` needs this mark to find the rest of a value that was cut in two.
  if (start > 0 && output[start - 1] != '\n' && output[start] != '\n') lines.add("...");
  lines.add(output.substr(start));
  lines.finish();
  return printable(join(tail, " "));
}

}  // namespace sandfork::agents
