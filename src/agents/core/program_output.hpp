// Shortens a program's output for records and for error messages.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace sandfork::agents {

/// Keeps the start and the end of a program's output, about 16 KB in all.
class Excerpt {
 public:
  void add(std::string_view bytes);
  /// Returns both parts around a note of the gap. A line is cut only if it is too long to fit.
  std::string text() const;

 private:
  std::string start_;
  /// The last bytes of what came after `start_`.
  std::string end_;
  std::uint64_t size_ = 0;
};

/// Returns the last lines of a program's output, joined into one line that is safe to show.
std::string output_tail(std::string_view output);

}  // namespace sandfork::agents
