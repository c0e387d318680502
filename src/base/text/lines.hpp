#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include "base/text/strings.hpp"

namespace sandfork {

/// Cuts a program's output into lines to show. Leaves out blank ones, and the end of very long
/// ones.
class Lines {
 public:
  explicit Lines(std::function<void(const std::string&)> on_line) : on_line_(std::move(on_line)) {}

  void add(std::string_view bytes) {
    constexpr std::size_t kLongest = 2000;
    for (const char byte : bytes) {
      if (byte == '\n' || byte == '\r') {
        finish();
      } else if (partial_.size() < kLongest) {
        partial_ += byte;
      }
    }
  }

  void finish() {
    const std::string line = std::exchange(partial_, {});
    if (!trimmed(line).empty()) on_line_(line);
  }

 private:
  std::function<void(const std::string&)> on_line_;
  std::string partial_;
};

}  // namespace sandfork
