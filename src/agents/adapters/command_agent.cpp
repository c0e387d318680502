// Implements the agent that is a shell command: the prompt is its input, and its output the reply.
#include "agents/adapters/agent_table.hpp"
#include "agents/core/program_output.hpp"
#include "agents/core/turn_ending.hpp"
#include "api/values/validate.hpp"
#include "base/errors.hpp"
#include "base/text/lines.hpp"
#include "base/text/strings.hpp"

namespace sandfork {
namespace {

constexpr std::size_t kLongestLine = std::size_t{1} << 20U;

using OnText = std::function<void(std::string)>;

/// Passes on as many whole lines as have arrived, as one text. A very long line goes in pieces.
void pass_lines(LineBuffer& buffer, std::string_view bytes, const OnText& on_text) {
  buffer.add(bytes);
  if (auto lines = buffer.take_lines())
    on_text(std::move(*lines));
  else if (buffer.size() >= kLongestLine)
    on_text(buffer.take_rest());
}

TurnStatus run_command(const std::string& command, TurnContext& context) {
  agents::Excerpt excerpt;
  LineBuffer out;
  LineBuffer err;
  const OnText say = [&](std::string text) {
    context.emit({Event::Type::message, std::move(text)});
  };
  const ScopeGuard even_at_a_timeout([&] {
    context.err = excerpt.text();
    if (out.size() > 0) succeeds([&] { say(out.take_rest()); });
  });
  Env env = context.env;
  if (!context.model.empty()) env["SANDFORK_MODEL"] = context.model;
  const Sink on_stdout = [&](std::string_view bytes) { pass_lines(out, bytes, say); };
  const Sink on_stderr = [&](std::string_view bytes) {
    excerpt.add(bytes);
    pass_lines(err, bytes, context.keep_frame);
  };
  const RunResult result = context.sandbox->run(command, {.input = context.prompt,
                                                          .env = env,
                                                          .stop = context.stop,
                                                          .on_stdout = on_stdout,
                                                          .on_stderr = on_stderr,
                                                          .max_output = 0});
  if (out.size() > 0) say(out.take_rest());
  if (err.size() > 0) context.keep_frame(err.take_rest());
  if (result.ok()) return TurnStatus::completed;
  const std::string words = agents::output_tail(excerpt.text());
  throw agents::TurnEnded(
      agents::ending_of(result),
      "the command " + agents::describe_exit(result) + (words.empty() ? "" : ": " + words));
}

}  // namespace

Agent command_agent(const CommandAgentOptions& options) {
  if (trimmed(options.run).empty()) fail_input("a command agent needs a command to `run`");
  validate_command(options.run);
  agents::Definition definition = agents::Definition::of(
      define_sandbox_agent({.name = "command",
                            .send = std::bind_front(run_command, options.run),
                            .post_setup = options.post_setup,
                            .pre_teardown = options.pre_teardown}));
  definition.command = options.run;
  definition.reports_tools = false;
  return agents::make_agent(std::move(definition));
}

agents::AgentKind agents::command_kind() {
  const auto read = [](const environments::Setting& table, const std::filesystem::path&) {
    return std::bind_front(command_agent, CommandAgentOptions{table.required("run").text(),
                                                              read_hooks(table["post_setup"]),
                                                              read_hooks(table["pre_teardown"])});
  };
  return {.name = "command",
          .read = read,
          .keys = {"run", "post_setup", "pre_teardown"},
          .needs_options = true};
}

}  // namespace sandfork
