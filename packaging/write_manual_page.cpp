// Prints the manual page, which is a template with the description of each command filled in.
//
// usage: write_manual_page TEMPLATE
#include <algorithm>
#include <iostream>

#include "apps/cli/commands.hpp"
#include "apps/cli/heavy/commands.hpp"
#include "base/sys/files.hpp"
#include "base/text/strings.hpp"

namespace sandfork::cli {
namespace {

using enum Parameter::Count;

constexpr std::string_view kPlaceOfCommands = ".\\\" The commands go here.\n";

std::string escaped(std::string text) {
  text = replace_all(text, "\\", "\\e");
  text = replace_all(text, "-", "\\-");
  text = replace_all(text, "`", "\\(ga");
  return replace_all(text, "'", "\\(aq");
}

std::string bold(const std::string& text) { return "\\fB" + escaped(text) + "\\fR"; }
std::string italic(const std::string& text) { return "\\fI" + escaped(text) + "\\fR"; }
/// Escapes text for roff. `\&` keeps a leading dot from being read as a roff request.
std::string sentence(const std::string& text) { return "\\&" + escaped(text) + ".\n"; }

bool repeats(const Parameter& parameter) {
  return parameter.count == any || parameter.count == at_least_one;
}

bool is_required(const Parameter& parameter) {
  return parameter.count == required || parameter.count == at_least_one;
}

std::string as_typed(const Parameter& parameter) {
  if (!parameter.is_option()) return italic(parameter.name);
  return bold(parameter.name) + (parameter.value.empty() ? "" : " " + italic(parameter.value));
}

std::string usage(const CommandSpec& command) {
  std::string line = bold("sandfork " + command.name);
  if (std::ranges::any_of(command.parameters,
                          [](const auto& each) { return each.is_option() && !is_required(each); }))
    line += " [" + italic("OPTIONS") + "]";
  for (const Parameter& parameter : command.parameters) {
    if (parameter.is_option() && !is_required(parameter)) continue;
    line += is_required(parameter) ? " " + as_typed(parameter) : " [" + as_typed(parameter) + "]";
    if (repeats(parameter)) line += "...";
  }
  if (command.kind == CommandSpec::Kind::runs_command)
    line += " " + bold("--") + " " + italic("COMMAND") + "...";
  return line;
}

std::string describe(const Parameter& parameter) {
  std::string text = ".TP\n";
  if (!parameter.short_name.empty()) text += bold(parameter.short_name) + ", ";
  text += as_typed(parameter) + "\n" + sentence(parameter.help);
  if (parameter.is_option() && repeats(parameter)) text += "It can be repeated.\n";
  return text;
}

std::string describe_commands() {
  heavy_parts() = all_heavy_parts();
  std::string text;
  for (const CommandSpec& command : all_commands()) {
    if (command.is_group()) continue;
    text += ".SS " + escaped(command.name) + "\n" + usage(command) + "\n.PP\n";
    text += sentence(command.help);
    for (const Parameter& parameter : command.parameters) text += describe(parameter);
  }
  return text;
}

}  // namespace
}  // namespace sandfork::cli

int main(int argc, char** argv) {
  using namespace sandfork;
  const std::string frame = argc == 2 ? read_file(AT_FDCWD, argv[1]).value_or("") : "";
  if (frame.find(cli::kPlaceOfCommands) == std::string::npos) {
    std::cerr << "give a file that has the line " << cli::kPlaceOfCommands;
    return 1;
  }
  std::cout << replace_all(frame, cli::kPlaceOfCommands, cli::describe_commands());
}
