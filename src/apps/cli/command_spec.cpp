#include "apps/cli/command_spec.hpp"

#include <algorithm>
#include <utility>

#include <CLI/CLI.hpp>

#include "apps/cli/output.hpp"
#include "base/errors.hpp"
#include "base/text/strings.hpp"

namespace sandfork::cli {
namespace {

CLI::Option* declare(CLI::App& app, const Parameter& parameter) {
  using enum Parameter::Count;
  const std::string names =
      parameter.short_name.empty() ? parameter.name : parameter.short_name + "," + parameter.name;
  if (parameter.is_option() && parameter.value.empty()) return app.add_flag(names, parameter.help);

  CLI::Option* option = app.add_option(names, parameter.help)->type_name(parameter.value);
  option->required(parameter.count == required || parameter.count == at_least_one);
  if (parameter.count == any || parameter.count == at_least_one) {
    option->take_all();
    if (!parameter.is_option()) option->expected(1, -1)->allow_extra_args();
  }
  return option;
}

[[noreturn]] void refuse(const CommandSpec& command, const std::string& reason) {
  fail_input(reason + "; see `sandfork " + command.name + " --help`");
}

}  // namespace

Parameter positional(std::string name, std::string help, Parameter::Count count) {
  return {.name = std::move(name), .help = std::move(help), .count = count};
}

Parameter sandbox_argument() { return positional("ID", "The sandbox's id or name"); }

Parameter json_flag() { return {.name = "--json", .help = "Print JSON"}; }

const CommandSpec* find_command(const CommandSpecs& commands,
                                const std::vector<std::string>& words) {
  for (std::size_t count = std::min<std::size_t>(words.size(), 2); count > 0; --count) {
    const std::string name = join(std::span(words).first(count), " ");
    const auto found = std::ranges::find(commands, name, &CommandSpec::name);
    if (found != commands.end() && split(name, ' ').size() == count) return &*found;
  }
  return nullptr;
}

std::optional<Arguments> parse_arguments(const CommandSpec& command,
                                         std::vector<std::string> words) {
  Arguments arguments;
  CLI::App app(command.help, "sandfork " + command.name);
  const bool runs_command = command.kind == CommandSpec::Kind::runs_command;
  if (runs_command) app.footer("The command and its arguments go last, after --.");
  if (runs_command || command.kind == CommandSpec::Kind::takes_words) {
    // Split off the user's command first, so that CLI11 never interprets its words.
    const auto dashes = std::ranges::find(words, "--");
    if (dashes != words.end()) arguments.command.assign(dashes + 1, words.end());
    words.erase(dashes, words.end());
  }
  app.allow_extras();
  std::map<std::string, CLI::Option*> options;
  for (const Parameter& parameter : command.parameters) {
    options[parameter.name] = declare(app, parameter);
  }

  std::ranges::reverse(words);
  try {
    app.parse(words);
  } catch (const CLI::CallForHelp&) {
    print(app.help());
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    refuse(command, printable(error.what()));
  }
  for (const std::string& extra : app.remaining()) {
    if (extra == "--") continue;
    if (extra.starts_with('-')) refuse(command, "unknown option " + quote(extra));
    if (!runs_command) refuse(command, "unexpected argument " + quote(extra));
    refuse(command, "unexpected argument " + quote(extra) + ": a command goes after --");
  }
  if (runs_command && arguments.command.empty()) refuse(command, "no command after --");
  for (const auto& [name, option] : options) {
    // An empty value is probably an unset shell variable, and must not select a default.
    if (std::ranges::count(option->results(), "") > 0) refuse(command, name + " is empty");
    arguments.given[name] = option->results();
  }
  return arguments;
}

std::string overview(const CommandSpecs& commands, const std::string& group) {
  const std::string prefix = group.empty() ? "" : group + " ";
  Table table;
  for (const CommandSpec& command : commands) {
    if (!command.name.starts_with(prefix)) continue;
    const std::string word = command.name.substr(prefix.size());
    if (word.find(' ') == std::string::npos) table.push_back({"  " + word, command.help});
  }
  return "Usage: sandfork " + prefix + "COMMAND [OPTIONS]\n\n" + align(table) + "\nSee `sandfork " +
         prefix + "COMMAND --help`" + (group.empty() ? ", and `sandfork --version`.\n" : ".\n");
}

}  // namespace sandfork::cli
