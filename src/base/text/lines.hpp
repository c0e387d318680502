// Splits a stream of bytes, such as a program's output, into lines.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/text/strings.hpp"

namespace sandfork {

/// Holds bytes until they are taken as whole lines. The caller limits how large it may grow.
class LineBuffer {
 public:
  void add(std::string_view bytes) {
    searched_ -= start_;
    text_.erase(0, std::exchange(start_, 0)).append(bytes);
  }

  /// Takes the next whole line, without its line end.
  std::optional<std::string> take_line() { return take_to(unsearched().find('\n')); }
  /// Takes all whole lines as one text, without the last line end.
  std::optional<std::string> take_lines() { return take_to(unsearched().rfind('\n')); }
  /// Takes all that is left, even if its last line has no end.
  std::string take_rest() {
    const LineBuffer old = std::exchange(*this, {});
    return old.text_.substr(old.start_);
  }
  std::size_t size() const { return text_.size() - start_; }

 private:
  std::string_view unsearched() const { return std::string_view(text_).substr(searched_); }

  std::optional<std::string> take_to(std::size_t offset) {
    searched_ = offset == std::string_view::npos ? text_.size() : searched_ + offset + 1;
    if (offset == std::string_view::npos) return std::nullopt;
    const std::size_t start = std::exchange(start_, searched_);
    return text_.substr(start, start_ - 1 - start);
  }

  std::string text_;
  /// The offset of the first byte that has not been taken. No line ends between it and `searched_`.
  std::size_t start_ = 0;
  std::size_t searched_ = 0;
};

/// Passes on a program's output as lines to show. A carriage return also ends a line, blank lines
/// are dropped, and long ones are cut short.
class Lines {
 public:
  explicit Lines(std::function<void(const std::string&)> on_line) : on_line_(std::move(on_line)) {}

  void add(std::string_view bytes) {
    buffer_.add(replace_all(std::string(bytes), "\r", "\n"));
    while (auto line = buffer_.take_line()) show(std::move(*line));
    if (buffer_.size() > kLongest) buffer_.add(buffer_.take_rest().substr(0, kLongest));
  }
  void finish() { show(buffer_.take_rest()); }

 private:
  static constexpr std::size_t kLongest = 2000;

  void show(std::string line) const {
    line.resize(std::min(line.size(), kLongest));
    if (!trimmed(line).empty()) on_line_(line);
  }

  std::function<void(const std::string&)> on_line_;
  LineBuffer buffer_;
};

}  // namespace sandfork
