// Collects the output of a long step, such as an image build. It shows a line now and then as
// progress, and keeps the last lines for the error if the step fails.
#pragma once

#include <deque>
#include <functional>
#include <string>
#include <utility>

#include "base/wait.hpp"

namespace sandfork {

class Transcript {
 public:
  explicit Transcript(std::function<void(const std::string&)> show) : show_(std::move(show)) {}

  /// Starts a new step, whose title is always shown.
  void begin(const std::string& title) {
    tail_.clear();
    show_(title);
    shown_ = Clock::now();
  }

  void add_line(const std::string& line) {
    constexpr std::size_t kMostLines = 200;
    if (tail_.size() == kMostLines) tail_.pop_front();
    tail_.push_back(line);
    if (Clock::now() - shown_ < std::chrono::seconds(1)) return;
    show_(line);
    shown_ = Clock::now();
  }

  const std::deque<std::string>& tail() const { return tail_; }

 private:
  std::function<void(const std::string&)> show_;
  Clock::time_point shown_ = Clock::now();
  std::deque<std::string> tail_;
};

}  // namespace sandfork
