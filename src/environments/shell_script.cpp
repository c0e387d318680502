#include "environments/shell_script.hpp"

#include <algorithm>
#include <optional>

#include "base/sys/files.hpp"
#include "base/text/strings.hpp"

namespace sandfork::environments {
namespace {

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

bool is_assignment(std::string_view word) {
  const std::size_t equals = word.find('=');
  return equals != 0 && equals != std::string_view::npos &&
         is_alphanumeric(word.substr(0, equals), "_");
}

class ShellParser {
 public:
  explicit ShellParser(std::string_view script) : rest_(script) {}

  std::vector<SimpleCommand> parse() {
    while (!rest_.empty()) {
      if (!read_token()) return commands_;
    }
    end_command();
    return commands_;
  }

 private:
  bool skip(std::string_view token) {
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void skip_to(std::size_t place) { rest_.remove_prefix(std::min(place, rest_.size())); }

  /// Returns false at a construct that we do not follow.
  bool read_token() {
    if (skip(" ") || skip("\t") || skip("\\\n")) return true;
    if (rest_.starts_with("<<") || rest_[0] == '(' || rest_[0] == ')') return false;
    if (rest_[0] == '#') {
      skip_to(rest_.find('\n'));
    } else if (skip("||")) {
      for (std::size_t i = start_of_list_; i < commands_.size(); ++i)
        commands_[i].is_optional = true;
      is_after_or_ = true;
      end_command();
    } else if (skip("&&") || skip("|")) {
      end_command();
    } else if (skip(";") || skip("\n") || skip("&")) {
      if (!end_command()) return true;
      is_after_or_ = false;
      start_of_list_ = commands_.size();
    } else if (skip(">>") || skip(">&") || skip("<&") || skip(">|") || skip(">") || skip("<")) {
      is_before_target_ = true;
    } else {
      return add_word();
    }
    return true;
  }

  bool add_word() {
    const std::string_view before = rest_;
    const std::optional<std::string> word = read_word();
    const std::string_view written = before.substr(0, before.size() - rest_.size());
    if (!word) return false;
    const bool is_descriptor =
        parse_number<int>(written) && (rest_.starts_with('>') || rest_.starts_with('<'));
    if (is_descriptor || std::exchange(is_before_target_, false)) return true;
    if (command_.words.empty()) {
      if (is_among(written, {"if", "for", "while", "until", "case", "{", "!", "function"}))
        return false;
      command_.sets_path = command_.sets_path || written.starts_with("PATH=");
      if (is_assignment(written) || is_among(written, {"sudo", "exec", "env", "nice", "nohup"}))
        return true;
      // Stop at a wrapper's option, since the next word may be its value and not the program.
      if (written.starts_with('-')) return false;
    }
    command_.words.push_back(*word);
    return true;
  }

  /// Adds the next character, or the one that it escapes. Returns false if it begins an expansion.
  bool read_character(std::string_view expansions, std::string& word) {
    const bool is_escaped = rest_.size() > 1 && skip("\\");
    word += rest_[0];
    rest_.remove_prefix(1);
    return is_escaped || expansions.find(word.back()) == std::string_view::npos;
  }

  /// Reads a word. Returns nothing if it has a command substitution or an unclosed quote.
  std::optional<std::string> read_word() {
    constexpr std::string_view kSeparators = " \t\n;&|<>()";
    std::string word;
    bool is_known = true;
    bool is_quoted = false;
    while (!rest_.empty() && (is_quoted || kSeparators.find(rest_[0]) == std::string_view::npos)) {
      if (rest_[0] == '`' || rest_.starts_with("$(")) return std::nullopt;
      if (skip("\"")) {
        is_quoted = !is_quoted;
      } else if (!is_quoted && skip("'")) {
        const std::size_t end = rest_.find('\'');
        if (end == std::string_view::npos) return std::nullopt;
        word += rest_.substr(0, end);
        skip_to(end + 1);
      } else if (!read_character(is_quoted ? "$" : "$*?[{~", word)) {
        is_known = false;
      }
    }
    if (is_quoted) return std::nullopt;
    return is_known || word == "[" || word == "[[" ? word : "";
  }

  /// Ends the current command, and returns false if it was empty.
  bool end_command() {
    std::vector<std::string>& words = command_.words;
    if (words.size() > 2 && words[0] == "timeout" && !words[1].starts_with('-'))
      words.erase(words.begin(), words.begin() + 2);
    if (words.empty() && !command_.sets_path) return false;
    if (words.empty()) words = {":"};
    command_.is_optional = is_after_or_;
    commands_.push_back(std::exchange(command_, {}));
    return true;
  }

  std::string_view rest_;
  std::vector<SimpleCommand> commands_;
  SimpleCommand command_;
  /// The first of the commands that are joined by `&&`, `||` and `|`.
  std::size_t start_of_list_ = 0;
  bool is_after_or_ = false;
  /// The next word is the target of a redirection.
  bool is_before_target_ = false;
};

/// `is_for_a_shell` says that a shell reads the file, whatever its name and its first line.
void require_unix_script(const fs::path& file, bool is_for_a_shell) {
  std::string text(std::size_t{64} << 10U, '\0');
  text.resize(read_some(open_regular(AT_FDCWD, fs::canonical(file)).get(), text, file.native()));
  const bool has_mark = text.starts_with("\xEF\xBB\xBF");
  const std::vector<std::string_view> lines = split(text, '\n');
  const std::string_view first = lines[0].substr(has_mark ? 3 : 0);
  const bool has_interpreter = first.starts_with("#!");
  is_for_a_shell = is_for_a_shell || is_among(file.extension().native(), {".sh", ".bash"}) ||
                   (has_interpreter && trimmed(first).ends_with("sh")) ||
                   (!file.has_extension() && std::ranges::any_of(lines, [](std::string_view line) {
                     return line.starts_with("set -");
                   }));
  // Other languages take CRLF, but the kernel does not in the line that names the interpreter.
  const bool is_a_program = has_interpreter && (fs::status(file).permissions() &
                                                fs::perms::owner_exec) != fs::perms::none;
  if (!is_for_a_shell && !is_a_program) return;
  const auto has_cr = [](std::string_view line) { return line.ends_with('\r'); };
  const bool has_crlf =
      has_cr(first) ||
      (is_for_a_shell && 2 * std::ranges::count_if(lines, has_cr) >= std::ssize(lines));
  if (has_crlf)
    throw Mistake(quote(file.native()) +
                  " has Windows line ends (CRLF), which a shell misreads; save it with LF, as "
                  "dos2unix does, and keep it so with `* text=auto eol=lf` in .gitattributes");
  if (has_mark)
    throw Mistake(quote(file.native()) +
                  " starts with a byte order mark, which a shell misreads; save it without one");
}

/// The word that names the script which a command runs, if it runs one.
std::string script_of(const SimpleCommand& command) {
  const std::vector<std::string>& words = command.words;
  if (!is_among(fs::path(words[0]).filename().native(), {"sh", "bash", "dash", ".", "source"}))
    return words[0].find('/') == std::string::npos ? "" : words[0];
  const auto operand = std::find_if(words.begin() + 1, words.end(),
                                    [](const std::string& word) { return !word.starts_with('-'); });
  return operand == words.end() ? "" : *operand;
}

}  // namespace

std::vector<SimpleCommand> simple_commands(std::string_view script) {
  return ShellParser(script).parse();
}

void require_unix_scripts_in(const fs::path& folder) {
  std::error_code missing;
  for (fs::recursive_directory_iterator entry(folder, missing); entry != fs::end(entry); ++entry) {
    if (entry->path().filename() == "fixtures") entry.disable_recursion_pending();
    if (entry->is_regular_file(missing)) require_unix_script(*entry, false);
  }
}

void require_unix_scripts_for(const std::vector<std::string>& commands, const fs::path& folder) {
  for (const std::string& text : commands) {
    // These commands may be the ones that mend the line ends.
    if (text.find("dos2unix") != std::string::npos || text.find("\\r") != std::string::npos) return;
    fs::path cwd = "/workspace";
    for (const SimpleCommand& command : simple_commands(text)) {
      if (command.words[0] == "cd" && command.words.size() == 2) cwd /= command.words[1];
      const std::string script = script_of(command);
      if (script.empty() || !is_within(cwd / script, "/workspace")) continue;
      const fs::path inside = (cwd / script).lexically_normal().lexically_relative("/workspace");
      std::error_code missing;
      if (fs::is_regular_file(folder / inside, missing))
        require_unix_script(folder / inside, script != command.words[0]);
    }
  }
}

}  // namespace sandfork::environments
