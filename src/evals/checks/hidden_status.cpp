#include "evals/checks/hidden_status.hpp"

#include <re2/re2.h>

#include "base/text/strings.hpp"

namespace sandfork::evals {
namespace {

/// Replaces each quoted text and escaped character with a letter, and removes comments and line
/// continuations, so that every operator which is left is the shell's.
std::string with_only_operators(std::string script) {
  static const RE2 continuation(R"(\\\n)", RE2::Latin1);
  static const RE2 literal(R"((?s)\\.|'[^']*'|"(?:\\.|[^"\\])*"|([ \t\n;]|^)#[^\n]*|\d?>&\d)",
                           RE2::Latin1);
  RE2::GlobalReplace(&script, continuation, " ");
  std::string plain;
  re2::StringPiece rest(script);
  for (re2::StringPiece found; literal.Match(rest, 0, rest.size(), RE2::UNANCHORED, &found, 1);) {
    plain.append(rest.data(), found.data());
    const bool is_comment = std::string_view(" \t\n;#").find(found[0]) != std::string_view::npos;
    // A comment's match starts with the separator before it, unless the script starts with it.
    if (found[0] != '#') plain += is_comment ? found[0] : 'x';
    rest.remove_prefix(static_cast<std::size_t>(found.data() + found.size() - rest.data()));
  }
  return plain.append(rest.data(), rest.size());
}

}  // namespace

std::string find_hidden_status(const std::string& script) {
  // Such a filter at the end of the script; or one that only shortens the output, before a `&&`.
  static const RE2 last_filter(
      R"([^|]\|\s*(cat|cut|head|nl|sed|tail|tee|tr|uniq|wc)(?:[ \t][^|;&\n`()]*)?[;\s]*$)",
      RE2::Latin1);
  static const RE2 inner_filter(R"([^|]\|\s*(head|tail)(?:[ \t][^|;&\n`()>]*)?&&)", RE2::Latin1);
  static const RE2 last_print(R"([^|&\s][ \t]*[;\n]\s*(echo|printf)(?:[ \t][^|;&\n`()>]*)?[;\s]*$)",
                              RE2::Latin1);
  static const RE2 may_end_early(R"(\b(?:exit|exec|trap|errexit)\b|\bset\s+-[a-z]*e)", RE2::Latin1);

  if (script.find("pipefail") != std::string::npos) return "";
  const std::string plain = with_only_operators(script);
  // Then the checking may be done by the time of the last command.
  const bool ends_at_the_end = !RE2::PartialMatch(plain, may_end_early);
  std::string program;
  if (RE2::PartialMatch(plain, last_filter, &program) ||
      RE2::PartialMatch(plain, inner_filter, &program))
    return "a pipeline has the status of its last command, so with " + quote("| " + program) +
           " a failure before it would pass; leave that out, since the record keeps the output";
  if (ends_at_the_end && RE2::PartialMatch(plain, last_print, &program))
    return "a list has the status of its last command, so with " + quote(program) +
           " at its end a failure before it would pass; join the commands with `&&`";
  return "";
}

}  // namespace sandfork::evals
