#include "evals/formats/native/eval_file.hpp"

#include "base/text/strings.hpp"
#include "environments/shell_script.hpp"
#include "evals/core/eval_folders.hpp"

namespace sandfork::evals {
namespace {

namespace fs = std::filesystem;
using environments::Setting;

constexpr int kFormat = 1;

Prompt read_prompt(const Setting& table) {
  table.allow_only({"prompt", "answers", "approve", "new_session"});
  Prompt prompt{table.required("prompt").text(), table["answers"].text_or_texts()};
  if (trimmed(prompt.text).empty()) table["prompt"].refuse("it is empty");
  if (table["approve"]) prompt.approve = table["approve"].boolean();
  prompt.is_new_session = table["new_session"] && table["new_session"].boolean();
  return prompt;
}

}  // namespace

AttemptRecorder::Answerer Prompt::answerer() const {
  return [this, next = std::size_t{0}](const Event& request) mutable -> std::optional<std::string> {
    const bool is_approval = !request.name.empty();
    if (next < answers.size() &&
        is_approval == (answers[next] == kApprove || answers[next] == kDeny))
      return answers[next++];
    if (is_approval && approve) return *approve ? kApprove : kDeny;
    return std::nullopt;
  };
}

EvalFile EvalFile::read(const fs::path& project, const fs::path& folder) {
  EvalFile file{folder, Setting::read_existing(folder / "eval.toml")};
  const Setting& top = file.top;
  top.require_format(kFormat);
  top.allow_only({"format", "description", "skip", "timeout", "grade", "repo", "ref", "environment",
                  "grading", "turn", "check"});
  top["description"].text_or_empty();
  file.skip = top["skip"].text_or_empty();
  if (top["timeout"]) file.timeout = top["timeout"].duration();
  file.is_live = top["grade"] && top["grade"].choice({"fork", "live"}) == 1;
  if (top["repo"]) {
    file.repository = {top["repo"].text(), top["ref"].text_or_empty(), {}, project};
    top["repo"].checking([&] { validate(file.repository); });
  } else if (top["ref"]) {
    top["ref"].refuse("it goes with `repo`");
  }
  for (const Setting& table : top.required("turn").list())
    file.prompts.push_back(read_prompt(table));
  if (file.prompts.empty()) top["turn"].refuse("it is empty");
  for (const Setting& table : top["check"].list()) {
    file.checks.push_back(Check::read(table));
    if (table["turn"]) table["turn"].integer(1, std::ssize(file.prompts));
  }
  file.grading = GradingRules::read(top["grading"], folder / "tests");
  if (file.is_live && top["grading"]["carry"])
    top["grading"]["carry"].refuse(
        R"(with grade = "live", the checks see the whole machine anyway)");
  if (file.is_live) file.grading.carry = {kWholeMachine};
  require_usable_tests(folder / "tests");
  environments::require_unix_scripts_in(folder / "solution");
  return file;
}

}  // namespace sandfork::evals
