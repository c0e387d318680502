#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace sandfork::agents {

/// Keeps the start and the end of a program's output, about 16 KB in all.
class Excerpt {
 public:
  void add(std::string_view bytes);
  /// A line in the middle says how much is missing. Only a line too long to fit is cut.
  std::string text() const;

 private:
  std::string start_;
  /// What came after `start_`, or its last part.
  std::string end_;
  std::uint64_t size_ = 0;
};

}  // namespace sandfork::agents
