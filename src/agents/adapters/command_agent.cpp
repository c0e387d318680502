#include "agents/core/definition.hpp"
#include "agents/core/ending.hpp"
#include "agents/core/excerpt.hpp"
#include "agents/core/host_program.hpp"
#include "api/values/validate.hpp"
#include "base/errors.hpp"
#include "base/text/strings.hpp"

namespace sandfork {
namespace {

constexpr std::size_t kLongestLine = std::size_t{1} << 20U;

/// Passes on whole lines, as many as there are at once, without the last line end.
class Passages {
 public:
  explicit Passages(std::function<void(std::string)> on_text) : on_text_(std::move(on_text)) {}

  void add(std::string_view bytes) {
    const std::size_t end = bytes.rfind('\n');
    held_ += bytes.substr(0, end);
    if (end == std::string_view::npos && held_.size() < kLongestLine) return;
    on_text_(std::exchange(held_, end == std::string_view::npos ? "" : bytes.substr(end + 1)));
  }

  void finish() {
    if (!held_.empty()) on_text_(std::exchange(held_, {}));
  }

 private:
  std::function<void(std::string)> on_text_;
  std::string held_;
};

TurnStatus run_command(const std::string& command, TurnContext& context) {
  agents::Excerpt excerpt;
  Passages out([&](std::string text) { context.emit({Event::Type::message, std::move(text)}); });
  Passages err(context.keep_frame);
  const ScopeGuard even_at_a_timeout([&] {
    context.err = excerpt.text();
    out.finish();
  });
  Env env = context.env;
  if (!context.model.empty()) env["SANDFORK_MODEL"] = context.model;
  const RunResult result =
      context.sandbox->run(command, {.input = context.prompt,
                                     .env = env,
                                     .stop = context.stop,
                                     .on_stdout = [&](std::string_view bytes) { out.add(bytes); },
                                     .on_stderr =
                                         [&](std::string_view bytes) {
                                           excerpt.add(bytes);
                                           err.add(bytes);
                                         },
                                     .max_output = 0});
  out.finish();
  err.finish();
  if (result.ok()) return TurnStatus::completed;
  const std::string words = agents::last_words(excerpt.text());
  throw agents::TurnEnded(
      agents::ending_of(result),
      "the command " + agents::describe_exit(result) + (words.empty() ? "" : ": " + words));
}

}  // namespace

Agent command_agent(const CommandAgentOptions& options) {
  if (trimmed(options.run).empty())
    fail(ErrorCode::invalid_input, "a command agent needs a command to `run`");
  validate_command(options.run);
  agents::Definition definition = agents::Definition::of(define_sandbox_agent(
      {.name = "command",
       .send = [command =
                    options.run](TurnContext& context) { return run_command(command, context); },
       .post_setup = options.post_setup,
       .pre_teardown = options.pre_teardown}));
  definition.command = options.run;
  return agents::make_agent(std::move(definition));
}

}  // namespace sandfork
