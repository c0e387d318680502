// Results go to stdout, and everything else to stderr.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <sandfork/error.hpp>
#include <sandfork/process.hpp>

namespace sandfork::cli {

void print(std::string_view bytes);
/// A line of ours on stderr.
void print_notice(const std::string& text);
void print_error(const Error& error);

/// Copies a process's output to our stream of the same name, and says so if some was dropped.
void print_output(const Output& output);

using Table = std::vector<std::vector<std::string>>;
/// In columns, with every cell made `printable`.
std::string align(const Table& table);

/// RFC 3339, in UTC.
std::string format_time(Time time);
std::string format_size(std::uint64_t bytes);
std::string or_dash(const std::string& text);

/// Shows progress on stderr: on a terminal as one line that changes, which it clears at the end.
class ProgressLine {
 public:
  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

  OnProgress callback() {
    return [this](const Progress& progress) { show(progress); };
  }

 private:
  void show(const Progress& progress);
  void clear();

  bool is_shown_ = false;
};

}  // namespace sandfork::cli
