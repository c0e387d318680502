#include "apps/cli/env_options.hpp"

#include <algorithm>

#include "api/values/variables.hpp"
#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "base/text/strings.hpp"

namespace sandfork::cli {
namespace {

constexpr std::size_t kLongestFile = std::size_t{2} << 20U;

std::string own_variable(const std::string& name) {
  const auto value = host_variable(name);
  if (!value)
    fail_input("the variable " + quote(name) + " is not set; export it, or write NAME=VALUE");
  return *value;
}

class EnvFileParser {
 public:
  EnvFileParser(std::string_view text, std::string file)
      : text_(replace_all(replace_all(std::string(text), "\r\n", "\n"), "\r", "\n")),
        file_(std::move(file)) {}

  Env parse() {
    Env env;
    while (at_ < text_.size()) {
      start_ = at_;
      std::string_view name = trimmed(take_until("=#\n"));
      if (name.starts_with("export ") || name.starts_with("export\t"))
        name = trimmed(name.substr(6));
      const bool has_value = next() == '=';
      if (has_value || !name.empty()) {
        if (name.empty() || !is_alphanumeric(name, "_.-")) refuse("write NAME=VALUE on this line");
        env[std::string(name)] = has_value ? value() : inherited(std::string(name));
      }
      take_until("\n");
      ++at_;
    }
    return env;
  }

 private:
  char next() const { return at_ < text_.size() ? text_[at_] : '\n'; }

  std::string_view take_until(std::string_view stops) {
    const std::size_t from = std::min(at_, text_.size());
    at_ = std::min(text_.find_first_of(stops, from), text_.size());
    return std::string_view(text_).substr(from, at_ - from);
  }

  [[noreturn]] void refuse(const std::string& problem) const {
    const auto line = std::ranges::count(std::string_view(text_).substr(0, start_), '\n') + 1;
    fail_input(printable(file_) + ":" + std::to_string(line) + ": " + problem);
  }

  /// The message does not quote the name, since such a line may be the rest of a secret.
  std::string inherited(const std::string& name) const {
    const auto value = host_variable(name);
    if (!value) refuse("this line has no '=', and names no variable that is set");
    return *value;
  }

  std::string value() {
    const std::size_t after_equals = ++at_;
    while (next() == ' ' || next() == '\t') ++at_;
    if (next() == '"' || next() == '\'') return quoted_value();
    at_ = after_equals;
    const std::string_view line = take_until("\n");
    return std::string(trimmed(line.substr(0, std::min(line.find(" #"), line.find("\t#")))));
  }

  std::string quoted_value() {
    const char mark = text_[at_++];
    std::string value;
    for (; at_ < text_.size() && text_[at_] != mark; ++at_) {
      constexpr std::string_view kEscapes = "nrt\"\\$";
      constexpr std::string_view kMeanings = "\n\r\t\"\\$";
      const std::size_t escape =
          mark == '"' && text_[at_] == '\\' ? kEscapes.find(text_[at_ + 1]) : std::string::npos;
      value += escape == std::string::npos ? text_[at_] : kMeanings[escape];
      if (escape != std::string::npos) ++at_;
    }
    if (at_++ == text_.size()) refuse("the quote on this line is never closed");
    const std::string_view rest = trimmed(take_until("\n"));
    if (!rest.empty() && !rest.starts_with('#')) refuse("there is text after the closing quote");
    return value;
  }

  std::string text_;
  std::string file_;
  std::size_t at_ = 0;
  /// The offset at which the current entry begins.
  std::size_t start_ = 0;
};

}  // namespace

Parameters env_parameters() {
  using enum Parameter::Count;
  return {{"--env", "NAME[=VALUE]", "Set a variable; with no value, copy it from your environment",
           any, "-e"},
          {"--env-file", "FILE", "Set the variables in a file of NAME=VALUE lines", any}};
}

Env env_from(const Arguments& arguments) {
  Env env;
  for (const std::string& file : arguments.all("--env-file")) {
    for (auto& [name, value] :
         parse_env_file(read_all(open_at(AT_FDCWD, file).get(), kLongestFile, file), file))
      env[name] = std::move(value);
  }
  for (const std::string& text : arguments.all("--env")) {
    const std::size_t equals = text.find('=');
    if (text.empty() || equals == 0)
      fail_input("--env takes NAME or NAME=VALUE, and one has no name");
    env[text.substr(0, equals)] =
        equals == std::string::npos ? own_variable(text) : text.substr(equals + 1);
  }
  return env;
}

Env parse_env_file(std::string_view text, const std::string& file) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.find('\0') != std::string_view::npos || !is_utf8(text))
    fail_input(printable(file) + " is not UTF-8; convert it to UTF-8");
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  return EnvFileParser(text, file).parse();
}

Parameter with_env_flag() {
  return {"--with-env", "", "Include the values of variables that were set with --env"};
}

}  // namespace sandfork::cli
