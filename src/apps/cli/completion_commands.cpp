// The command `completion`. Its shell scripts only call `sandfork completion SHELL -- WORD...`, so
// they never go out of date.
#include <algorithm>
#include <map>

#include "apps/cli/command_spec.hpp"
#include "apps/cli/commands.hpp"
#include "apps/cli/output.hpp"
#include "apps/cli/providers.hpp"
#include "base/errors.hpp"
#include "base/text/strings.hpp"

namespace sandfork::cli {
namespace {

using Words = std::vector<std::string>;

constexpr const char* kBash = R"sh(_sandfork() {
  local words
  words=$("$1" completion bash -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$2")
}
complete -o default -F _sandfork sandfork
)sh";

constexpr const char* kZsh = R"sh(#compdef sandfork
_sandfork() {
  local -a found
  found=(${(f)"$("$words[1]" completion zsh -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  compadd -a found || _files
}
# Loaded from $fpath, this file is the function's first call.
if [[ $funcstack[1] == _sandfork ]]; then _sandfork; else compdef _sandfork sandfork; fi
)sh";

constexpr const char* kFish = R"sh(function __sandfork_complete
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    set -l found ($words[1] completion fish -- $words[2..] "$current" 2>/dev/null)
    if set -q found[1]
        printf '%s\n' $found
    else
        __fish_complete_path "$current"
    end
end
complete -c sandfork -f -a '(__sandfork_complete)'
)sh";

template <class Item>
Words names_or_ids(const std::vector<Item>& items) {
  Words words;
  for (const Item& item : items) words.push_back(item.name.empty() ? item.id : item.name);
  return words;
}

/// Returns the process ids of the running sandbox that one of the words names. A stopped one is
/// skipped, because asking a stopped session would start it.
Words process_ids(const Words& typed) {
  Words ids;
  for (const SandboxInfo& info : provider_named().list()) {
    const bool is_named = std::ranges::count(typed, info.id) > 0 ||
                          (!info.name.empty() && std::ranges::count(typed, info.name) > 0);
    if (!is_named || info.status != SandboxStatus::running) continue;
    for (const ProcessInfo& process : provider_named().connect(info.id).processes().list())
      ids.push_back(process.id);
  }
  return ids;
}

/// Returns the candidates for a value that help shows as `placeholder`, after the words `before`.
Words values_for(const std::string& placeholder, const Words& before) {
  if (placeholder == "PROCESS") return process_ids(before);
  if (placeholder == "ID") return names_or_ids(provider_named().list());
  if (placeholder == "SNAPSHOT") return names_or_ids(provider_named().list_snapshots());
  if (placeholder == "IMAGE" || placeholder == "REF") {
    return names_or_ids(provider_named().list_images());
  }
  if (placeholder == "SHELL") return {"bash", "fish", "zsh"};
  if (placeholder == "POLICY") return {"deny-all"};
  if (placeholder == "PROVIDER") return {kDefaultProvider};
  return {};
}

Words candidates(Words before, const std::string& current) {
  const CommandSpecs commands = all_commands();
  const CommandSpec* command = find_command(commands, before);
  Words words;
  if (command == nullptr || command->is_group()) {
    for (const CommandSpec& each : commands) {
      const auto parts = split(each.name, ' ');
      if (parts.size() == before.size() + 1 && (before.empty() || parts[0] == before[0])) {
        words.emplace_back(parts.back());
      }
    }
    return words;
  }
  if (std::ranges::count(before, "--") > 0) return {};
  for (const Parameter& parameter : command->parameters) {
    if (parameter.name == before.back() && !parameter.value.empty()) {
      return values_for(parameter.value, before);
    }
    if (parameter.is_option() != current.starts_with('-')) continue;
    const Words more =
        parameter.is_option() ? Words{parameter.name} : values_for(parameter.name, before);
    words.insert(words.end(), more.begin(), more.end());
  }
  return words;
}

/// Only the heavy program knows the options of its own commands.
bool completes_heavy_command(const Arguments& arguments) {
  const CommandSpecs commands = all_commands();
  const CommandSpec* command = find_command(commands, arguments.command);
  return command != nullptr && command->is_heavy;
}

int completion(const Arguments& arguments) {
  const std::map<std::string, const char*> scripts{{"bash", kBash}, {"fish", kFish}, {"zsh", kZsh}};
  const auto script = scripts.find(arguments.get("SHELL"));
  if (script == scripts.end()) {
    fail_input("there is no completion for " + quote(arguments.get("SHELL")) +
               "; use bash, fish or zsh");
  }
  const Words& typed = arguments.command;
  if (typed.empty()) {
    print(script->second);
    return 0;
  }
  for (const std::string& word : candidates({typed.begin(), typed.end() - 1}, typed.back())) {
    print(word + "\n");
  }
  return 0;
}

}  // namespace

CommandSpecs completion_commands() {
  return {{"completion",
           "Print a shell's completion script",
           {positional("SHELL", "bash, fish or zsh")},
           completion,
           CommandSpec::Kind::takes_words,
           completes_heavy_command}};
}

}  // namespace sandfork::cli
