#include "apps/cli/program.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "api/home.hpp"
#include "api/values/validate.hpp"
#include "apps/cli/commands.hpp"
#include "apps/cli/create_options.hpp"
#include "apps/cli/output.hpp"
#include "apps/cli/providers.hpp"
#include "base/errors.hpp"
#include "base/sys/process.hpp"
#include "base/text/strings.hpp"

namespace sandfork::cli {
namespace {

constexpr int kFailedAroundCommand = 125;

/// Handles words that name no command, or only a group of commands.
int show_overview(const CommandSpecs& commands, const std::string& group,
                  const std::vector<std::string>& rest) {
  if (rest.empty() || rest[0] == "--help" || rest[0] == "-h" || rest[0] == "help") {
    print(overview(commands, group));
    return rest.empty() ? kMisused : 0;
  }
  if (group.empty() && rest[0] == "--version") {
    print("sandfork " SANDFORK_VERSION "\n");
    return 0;
  }
  fail_input("unknown command " + quote(rest[0]) + "; see `sandfork " +
             (group.empty() ? "" : group + " ") + "--help`");
}

/// Decides by reading the store and the project. It starts nothing and asks no remote provider.
bool needs_heavy_program(const CommandSpec& command, const Arguments& arguments) {
  for (const Parameter& parameter : command.parameters) {
    const std::string& kind = parameter.placeholder();
    for (const std::string& value : arguments.all(parameter.name)) {
      if (kind == "PROVIDER" && value != kDefaultProvider) return true;
      if (kind == "IMAGE" && is_remote_id(value)) return true;
      if ((kind == "ID" || kind == "SNAPSHOT") && needs_remote_provider(value)) return true;
    }
  }
  return command.needs_heavy_program != nullptr && command.needs_heavy_program(arguments);
}

[[noreturn]] void execute_heavy_program(std::vector<std::string> words) {
  words.insert(words.begin(), helper_folder() + "/sandfork-heavy");
  ::execv(words[0].c_str(), c_strings(words).data());
  fail_errno("start", words[0]);
}

int dispatch(const std::vector<std::string>& typed) {
  std::vector<std::string> words = typed;
  if (words.size() > 1 && words[0] == "help") {
    words.erase(words.begin());
    words.emplace_back("--help");
  }
  const CommandSpecs commands = all_commands();
  const CommandSpec* command = find_command(commands, words);
  try {
    if (command == nullptr) return show_overview(commands, "", words);
    words.erase(words.begin(), words.begin() + std::ssize(split(command->name, ' ')));
    if (command->is_group()) return show_overview(commands, command->name, words);
    std::optional<Arguments> arguments;
    if (command->run) {
      arguments = parse_arguments(*command, std::move(words));
      if (!arguments) return 0;
    }
    if (!heavy_parts() && (!arguments || needs_heavy_program(*command, *arguments)))
      execute_heavy_program(typed);
    if (!arguments) fail_not_built("the command " + quote(command->name));

    // A reader that closes the pipe early must not end a run before its results are saved.
    if (command->is_heavy) std::signal(SIGPIPE, SIG_IGN);
    const std::string trust = trust_host_ca_flag().name;
    if (arguments->given.contains(trust) && arguments->has(trust))
      ::setenv(kTrustHostCaVariable, "1", 1);
    return command->run(*arguments);
  } catch (const std::exception&) {
    const Error error = current_error();
    print_error(error);
    if (command != nullptr && command->passes_status()) return kFailedAroundCommand;
    if (command != nullptr && command->kind == CommandSpec::Kind::gives_verdict) return kMisused;
    return status_for(error);
  }
}

/// Opens /dev/null on any closed standard stream, so that no other file gets the user's output.
void occupy_standard_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(stream, F_GETFD) < 0) ::open("/dev/null", O_RDWR);
  }
}

}  // namespace

std::optional<HeavyParts>& heavy_parts() {
  static std::optional<HeavyParts> parts;
  return parts;
}

void fail_not_built(const std::string& what) {
  fail(ErrorCode::unsupported,
       "this build of sandfork leaves out " + what + "; run scripts/build to build all of it");
}

void run_program(const std::vector<std::string>& words) {
  occupy_standard_streams();
  const int status = dispatch(words);
  if (status < 0) ::raise(-status);
  // Skip destructors, because a thread may still be reading stdin. No output is buffered.
  ::_exit(status);
}

}  // namespace sandfork::cli
