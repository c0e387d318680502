// Results go to stdout, and everything else to stderr.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <sandfork/error.hpp>
#include <sandfork/process.hpp>

#include "base/text/quantities.hpp"

namespace sandfork::cli {

void print(std::string_view bytes);
/// On stderr.
void print_aside(std::string_view bytes);
/// A line of ours on stderr.
void print_notice(const std::string& text);
void print_error(const Error& error);

/// Copies a process's output to our stream of the same name, and says so if some was dropped.
void print_output(const Output& output);

/// `printable`, but with its line ends and tabs.
std::string printable_lines(std::string_view text);
/// A patch is a sandbox's text, which must not steer a terminal. Elsewhere it keeps its bytes.
std::string for_stdout(const std::string& patch);

using Table = std::vector<std::vector<std::string>>;
/// In columns, with every cell made `printable`.
std::string align(const Table& table);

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
  /// Before anything else is printed.
  void clear();

 private:
  void show(const Progress& progress);

  bool is_shown_ = false;
};

}  // namespace sandfork::cli
