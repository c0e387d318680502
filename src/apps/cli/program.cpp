#include "apps/cli/program.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "api/home.hpp"
#include "api/values/validate.hpp"
#include "apps/cli/commands.hpp"
#include "apps/cli/network_options.hpp"
#include "apps/cli/output.hpp"
#include "apps/cli/parser.hpp"
#include "base/errors.hpp"
#include "base/sys/process.hpp"
#include "base/text/strings.hpp"

namespace sandfork::cli {
namespace {

constexpr int kFailedAroundCommand = 125;
constexpr const char* kHeavyProgram = "sandfork-heavy";

/// For words that name no command, or only a group of them.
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
  fail(ErrorCode::invalid_input, "unknown command " + quote(rest[0]) + "; see `sandfork " +
                                     (group.empty() ? "" : group + " ") + "--help`");
}

std::vector<std::string>& typed_words() {
  static std::vector<std::string> words;
  return words;
}

Handlers& heavy_handlers() {
  static Handlers handlers;
  return handlers;
}

int run(std::vector<std::string> words) {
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
    const auto arguments = parse_arguments(*command, std::move(words));
    if (!arguments) return 0;
    const std::string trust = trust_host_ca_flag().name;
    if (arguments->given.contains(trust) && arguments->has(trust))
      ::setenv(kTrustHostCaVariable, "1", 1);
    return command->is_heavy ? run_heavy(command->name, *arguments) : command->run(*arguments);
  } catch (const std::exception&) {
    const Error error = current_error();
    print_error(error);
    if (command != nullptr && command->passes_status()) return kFailedAroundCommand;
    if (command != nullptr && command->kind == CommandSpec::Kind::gives_verdict) return kMisused;
    return status_for(error);
  }
}

/// Were one of them closed, the next file that we opened would get the user's output.
void occupy_standard_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(stream, F_GETFD) < 0) ::open("/dev/null", O_RDWR);
  }
}

}  // namespace

void hand_over_to_heavy_program() {
  std::vector<std::string> words = typed_words();
  words.insert(words.begin(), helper_folder() + "/" + kHeavyProgram);
  ::execv(words[0].c_str(), c_strings(words).data());
  fail_errno("start", words[0]);
}

int run_heavy(const std::string& name, const Arguments& arguments) {
  if (heavy_handlers().empty()) hand_over_to_heavy_program();
  // A reader that has seen enough must not cost the record.
  std::signal(SIGPIPE, SIG_IGN);
  return heavy_handlers().at(name)(arguments);
}

void run_program(const std::vector<std::string>& words, const Handlers& handlers) {
  typed_words() = words;
  heavy_handlers() = handlers;
  occupy_standard_streams();
  const int status = run(words);
  if (status < 0) ::raise(-status);
  // Not by returning: the thread that forwards stdin may still be reading it. Nothing is buffered.
  ::_exit(status);
}

}  // namespace sandfork::cli
