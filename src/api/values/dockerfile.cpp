#include "api/values/dockerfile.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "api/values/image_name.hpp"
#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "base/text/strings.hpp"

namespace sandfork {
namespace {

using Lines = std::span<const std::string_view>;
using Replace = std::function<std::string(const std::string&)>;

[[noreturn]] void refuse_dockerfile(const std::string& reason) {
  fail_input("the Dockerfile " + reason);
}

std::vector<std::string_view> words_of(std::string_view text) {
  std::vector<std::string_view> words;
  while (!(text = trimmed(text)).empty()) {
    words.push_back(text.substr(0, text.find_first_of(" \t")));
    text.remove_prefix(words.back().size());
  }
  return words;
}

std::string unquoted(std::string_view word) {
  std::string text(word);
  std::erase_if(text, [](char c) { return c == '"' || c == '\''; });
  return text;
}

bool is_skipped(std::string_view line) { return trimmed(line).empty() || trimmed(line)[0] == '#'; }

class DockerfileRewriter {
 public:
  DockerfileRewriter(Lines lines, const Replace& replace) : lines_(lines), replace_(&replace) {
    const std::string architecture(image_architecture());
    for (const std::string side : {"BUILD", "TARGET"}) {
      arguments_[side + "OS"] = "linux";
      arguments_[side + "ARCH"] = architecture;
      arguments_[side + "PLATFORM"] = "linux/" + architecture;
    }
  }

  std::string run(const std::string& prologue) {
    while (!lines_.empty()) {
      if (!is_skipped(lines_[0])) {
        rewrite_instruction(prologue);
        continue;
      }
      if (replace_all(lower_case(lines_[0]), " ", "") == "#escape=`") escape_ = '`';
      copy_line();
    }
    if (!has_stage_) refuse_dockerfile("has no FROM");
    return text_ + volumes_;
  }

 private:
  std::string_view take_line() { return std::exchange(lines_, lines_.subspan(1))[0]; }
  void copy_line() { text_.append(take_line()).append("\n"); }

  std::string take_instruction() {
    std::string instruction;
    while (!lines_.empty()) {
      const std::string_view line = take_line();
      if (is_skipped(line)) continue;
      instruction += line.substr(0, line.find_last_not_of(" \t") + 1);
      if (!instruction.ends_with(escape_)) break;
      instruction.pop_back();
    }
    return instruction;
  }

  void rewrite_instruction(const std::string& prologue) {
    const std::string instruction = take_instruction();
    const std::vector<std::string_view> words = words_of(instruction);
    const std::string verb = words.empty() ? "" : lower_case(words[0]);
    if (verb == "from") {
      text_ += std::exchange(volumes_, {}) + from(words) + "\n" + prologue;
      return;
    }
    // A VOLUME moves to the end of its stage, since buildah discards what later steps write there.
    if (verb == "volume") {
      volumes_ += instruction + "\n";
      return;
    }
    if (verb == "arg" && !has_stage_) declare(std::span(words).subspan(1));
    const bool takes_files = verb == "copy" || verb == "add" || verb == "run";
    text_ += (takes_files ? with_flags_replaced(instruction, words) : instruction) + "\n";
    if (takes_files) std::ranges::for_each(words, [&](auto word) { copy_here_document(word); });
  }

  /// Copies a here-document unchanged, since its lines are not instructions.
  void copy_here_document(std::string_view word) {
    if (!word.starts_with("<<")) return;
    const std::string end = unquoted(word.substr(word.starts_with("<<-") ? 3 : 2));
    const auto last = std::ranges::find(lines_, end, trimmed);
    if (end.empty() || last == lines_.end()) return;
    for (auto count = last - lines_.begin(); count >= 0; --count) copy_line();
  }

  void declare(std::span<const std::string_view> words) {
    for (const std::string_view word : words) {
      const std::size_t equals = word.find('=');
      if (equals != std::string_view::npos)
        arguments_[std::string(word.substr(0, equals))] = expanded(word.substr(equals + 1));
    }
  }

  std::string expanded(std::string_view word) const {
    const auto text = with_variables(unquoted(word), arguments_);
    if (!text) refuse_dockerfile("has an ARG that is longer than 4096 bytes");
    return *text;
  }

  std::string source(std::string_view word) const {
    const std::string name = expanded(word);
    if (name.empty())
      refuse_dockerfile("names the image " + quote(word) +
                        ", which is empty; declare its ARG, with a default, before the first FROM");
    const bool is_stage = stages_.contains(lower_case(name)) || parse_number<int>(name);
    return is_stage ? lower_case(name) : (*replace_)(name);
  }

  /// Rewrites a FROM line. It drops `--platform`, since the store has images for this machine only.
  std::string from(std::vector<std::string_view> words) {
    constexpr std::string_view kPlatform = "--platform=";
    if (words.size() > 1 && words[1].starts_with(kPlatform)) {
      const std::string platform = expanded(words[1].substr(kPlatform.size()));
      if (!platform.starts_with(arguments_.at("BUILDPLATFORM")))
        refuse_dockerfile("asks for " + quote(platform) + ", and this machine is " +
                          arguments_.at("BUILDPLATFORM"));
      words.erase(words.begin() + 1);
    }
    if (words.size() != 2 && (words.size() != 4 || lower_case(words[2]) != "as"))
      refuse_dockerfile("has a FROM that is not `FROM IMAGE` or `FROM IMAGE AS NAME`");
    has_stage_ = true;
    std::string line = "FROM " + source(words[1]);
    if (words.size() == 2) return line;
    stages_.insert(lower_case(words[3]));
    return line.append(" AS ").append(lower_case(words[3]));
  }

  std::string with_flags_replaced(std::string_view instruction,
                                  std::span<const std::string_view> words) const {
    std::string line(words[0]);
    for (words = words.subspan(1); !words.empty() && words[0].starts_with("--");
         words = words.subspan(1)) {
      if (words[0] == "--link") continue;  // A hint for BuildKit's cache, which buildah refuses.
      std::vector<std::string> parts;
      for (const std::string_view part : split(words[0], ',')) {
        const std::string_view key = part.substr(0, part.rfind('=') + 1);
        const bool is_source = key == "--from=" || key == "from=" || key == "--mount=from=";
        parts.push_back(is_source ? std::string(key) + source(part.substr(key.size()))
                                  : std::string(part));
      }
      line += " " + join(parts, ",");
    }
    if (words.empty()) return line;
    return line.append(" ").append(words[0].begin(), instruction.end());
  }

  Lines lines_;
  const Replace* replace_;
  char escape_ = '\\';
  std::map<std::string, std::string> arguments_;
  std::set<std::string> stages_{"scratch"};
  bool has_stage_ = false;
  std::string text_;
  std::string volumes_;
};

/// Evaluates `NAME`, `NAME:-OTHERWISE` or `NAME:+IF_SET`.
std::string expand_expression(std::string_view expression, const Env& variables) {
  const std::string name(expression.substr(0, expression.find(':')));
  const std::string_view rest = expression.substr(name.size());
  std::string value = variables.contains(name) ? variables.at(name) : "";
  if (rest.starts_with(":-") && value.empty()) return std::string(rest.substr(2));
  if (rest.starts_with(":+") && !value.empty()) return std::string(rest.substr(2));
  return value;
}

}  // namespace

std::optional<std::string> with_variables(std::string text, const Env& variables) {
  constexpr std::size_t kLongest = 4096;
  // The scan runs backwards, so that a variable inside another's braces is expanded first.
  for (std::size_t at = text.size();
       at > 0 && (at = text.rfind('$', at - 1)) != std::string::npos;) {
    const bool has_braces = text[at + 1] == '{';
    std::size_t end = at + 1;
    while (end < text.size() &&
           (has_braces ? text[end] != '}' : is_alphanumeric({&text[end], 1}, "_")))
      ++end;
    const std::size_t start = at + (has_braces ? 2 : 1);
    if (end == start) continue;
    text.replace(at, end - at + (has_braces ? 1 : 0),
                 expand_expression(text.substr(start, end - start), variables));
    if (text.size() > kLongest) return std::nullopt;
  }
  return text;
}

std::string read_dockerfile(const std::filesystem::path& context) {
  const std::string path = context / "Dockerfile";
  constexpr std::size_t kLongest = std::size_t{1} << 20U;
  return read_regular(path, kLongest);
}

std::string replace_images(std::string_view dockerfile, const Replace& replace,
                           const std::string& prologue) {
  if (dockerfile.find('\0') != std::string_view::npos)
    refuse_dockerfile("is not UTF-8; save it as UTF-8");
  if (dockerfile.starts_with("\xEF\xBB\xBF")) dockerfile.remove_prefix(3);
  const std::string text = replace_all(std::string(dockerfile), "\r\n", "\n");
  const std::vector<std::string_view> lines = split(text, '\n');
  return DockerfileRewriter(lines, replace).run(prologue);
}

}  // namespace sandfork
