// Prints results, notices, tables and progress. Results go to stdout, and all else to stderr.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <sandfork/error.hpp>
#include <sandfork/process.hpp>

#include "base/sys/fd.hpp"
#include "base/sys/files.hpp"
#include "base/text/quantities.hpp"

namespace sandfork::cli {

void print(std::string_view bytes);
/// Prints on stderr, and ignores a failure.
void print_aside(std::string_view bytes);
/// Prints `sandfork: TEXT` on stderr.
void print_notice(const std::string& text);
void print_error(const Error& error);

/// Copies a process's output to our stream of the same name, and says so if some was dropped.
void print_output(const Output& output);

/// Escapes text as `printable` does, but keeps newlines and tabs.
std::string printable_lines(std::string_view text);
/// Escapes a patch if stdout is a terminal, which a sandbox's text must not be able to control.
std::string for_stdout(const std::string& patch);

using Table = std::vector<std::vector<std::string>>;
/// Lays a table out in columns, with every cell made `printable`.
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
  /// Clears the line. Call it before printing anything else.
  void clear();
  /// Clears the line, prints the work's result on stdout, and returns the exit status 0.
  int finish(const std::string& result);

 private:
  void show(const Progress& progress);

  bool is_shown_ = false;
};

/// An optional file for the result of long work. It is opened at once, so that a wrong path is
/// reported before the work starts, and it keeps its old content until there is a result.
class ResultFile {
 public:
  explicit ResultFile(std::optional<std::string> path) : path_(std::move(path)) {
    if (!path_) return;
    make_dirs(AT_FDCWD, split_path(*path_).parent);
    held_open_ = open_at(AT_FDCWD, *path_, {O_WRONLY | O_CREAT, 0644});
  }

  void write(std::string_view content) const {
    if (!path_) return;
    const Fd file = open_at(AT_FDCWD, *path_, {O_WRONLY | O_CREAT | O_TRUNC, 0644});
    write_all(file.get(), content, *path_);
  }

 private:
  std::optional<std::string> path_;
  /// The file stays open, because the reader of a named pipe would see end-of-file if it closed.
  Fd held_open_;
};

}  // namespace sandfork::cli
