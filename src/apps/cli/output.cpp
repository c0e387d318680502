#include "apps/cli/output.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/text/strings.hpp"

namespace sandfork::cli {

void print_aside(std::string_view bytes) {
  succeeds([&] { write_all(STDERR_FILENO, bytes, "stderr"); });
}

void print(std::string_view bytes) { write_all(STDOUT_FILENO, bytes, "stdout"); }

void print_notice(const std::string& text) { print_aside("sandfork: " + printable(text) + "\n"); }

void print_error(const Error& error) { print_notice(error.what()); }

void print_output(const Output& output) {
  const bool is_out = output.stream == Stream::out;
  const char* name = is_out ? "stdout" : "stderr";
  if (output.dropped > 0) {
    print_notice(fmt::format("{} bytes of {} were dropped unread", output.dropped, name));
  }
  write_all(is_out ? STDOUT_FILENO : STDERR_FILENO, output.bytes, name);
}

std::string printable_lines(std::string_view text) {
  const auto escape_each = [](std::string_view whole, char separator, const auto& escape) {
    std::vector<std::string> parts;
    for (const std::string_view part : split(whole, separator)) parts.push_back(escape(part));
    return join(parts, {&separator, 1});
  };
  return escape_each(text, '\n',
                     [&](std::string_view line) { return escape_each(line, '\t', printable); });
}

std::string for_stdout(const std::string& patch) {
  return ::isatty(STDOUT_FILENO) == 0 ? patch : printable_lines(patch);
}

std::string align(const Table& table) {
  std::vector<std::size_t> widths;
  for (const auto& row : table) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) {
      widths[i] = std::max(widths[i], printable(row[i]).size());
    }
  }
  std::string text;
  for (const auto& row : table) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      const bool is_last = i + 1 == row.size();
      text += fmt::format("{:{}}", printable(row[i]), is_last ? 0 : widths[i] + 2);
    }
    text += '\n';
  }
  return text;
}

std::string format_size(std::uint64_t bytes) {
  auto size = static_cast<double>(bytes);
  std::string_view units = "BKMGT";
  for (; size >= 1024 && units.size() > 1; units.remove_prefix(1)) size /= 1024;
  return fmt::format("{:.{}f}{}", size, size < 10 && units[0] != 'B' ? 1 : 0, units[0]);
}

std::string or_dash(const std::string& text) { return text.empty() ? "-" : text; }

ProgressLine::~ProgressLine() { clear(); }

void ProgressLine::clear() {
  if (std::exchange(is_shown_, false)) print_aside("\r\x1b[K");
}

int ProgressLine::finish(const std::string& result) {
  clear();
  print(result + "\n");
  return 0;
}

void ProgressLine::show(const Progress& progress) {
  clear();
  winsize window{};
  if (progress.kind == Progress::Kind::notice || ::ioctl(STDERR_FILENO, TIOCGWINSZ, &window) < 0) {
    print_notice(progress.text);
    return;
  }
  // Cut the text to the terminal's width, because a line that wraps cannot be cleared.
  print_aside(printable(progress.text).substr(0, window.ws_col > 0 ? window.ws_col - 1U : 79U));
  is_shown_ = true;
}

}  // namespace sandfork::cli
