#include "api/session_index.hpp"
#include "api/state.hpp"
#include "apps/cli/commands.hpp"
#include "apps/cli/create_options.hpp"
#include "apps/cli/network_options.hpp"
#include "apps/cli/output.hpp"
#include "apps/cli/project.hpp"
#include "apps/cli/providers.hpp"
#include "apps/cli/values.hpp"
#include "base/errors.hpp"
#include "base/ids.hpp"
#include "base/text/strings.hpp"
#include "environments/sessions.hpp"

namespace sandfork::cli {
namespace {

int init(const Arguments& /*arguments*/) {
  print(join(write_starter_project(), "\n") + "\n");
  print_notice("try it: sandfork open demo && sandfork exec demo -- python3 hello.py");
  return 0;
}

Snapshot prepare_with_progress(const Arguments& arguments) {
  EnvironmentOptions project = current_project();
  if (arguments.has("--provider")) project.provider = chosen_provider(arguments);
  if (const auto policy = arguments.find("--pull"))
    project.pull_policy = parse_pull_policy(*policy);
  ProgressLine progress;
  return environment(project).prepare({.on_progress = progress.callback()});
}

int prepare(const Arguments& arguments) {
  print(prepare_with_progress(arguments).id + "\n");
  return 0;
}

Timeout idle_from(const Arguments& arguments) {
  const auto text = arguments.find("--idle");
  if (!text) return kDefaultIdle;
  return *text == "never" ? Timeout() : parse_duration("--idle", *text);
}

Sandbox open_with_progress(const Arguments& arguments) {
  const std::string& session = arguments.get("SESSION");
  if (arguments.has("--image") && arguments.has("--from"))
    fail(ErrorCode::invalid_input, "give --image or --from, not both");
  EnvironmentOptions project = environment_for_sessions();
  if (arguments.has("--provider") || arguments.has("--from"))
    project.provider = chosen_provider(arguments, arguments.find("--from").value_or(""));
  const CreateOptions given = create_options_from(arguments);
  if (arguments.has("--image")) project.image = given.image;
  if (arguments.has("--pull")) project.pull_policy = given.pull_policy;
  if (is_id(session) && id_of_sandbox(Internals::driver_of(project.provider), session))
    fail(ErrorCode::invalid_input,
         "`open` takes a session's name, and " + session +
             " is the id of a sandbox; use `start`, or `open NAME --adopt " + session + "`");
  if (const auto id = arguments.find("--adopt"))
    environments::adopt_session(environment(project).options(), session, *id);
  ProgressLine progress;
  return environment(project).open(session, {.from = given.from,
                                             .cwd = given.cwd,
                                             .env = given.env,
                                             .user = given.user,
                                             .network = given.network,
                                             .host_ports = given.host_ports,
                                             .secrets = given.secrets,
                                             .limits = given.limits,
                                             .labels = given.labels,
                                             .rename_assist = given.rename_assist,
                                             .idle = idle_from(arguments),
                                             .parent = arguments.find("--parent").value_or(""),
                                             .on_progress = progress.callback()});
}

int open(const Arguments& arguments) {
  print(open_with_progress(arguments).id() + "\n");
  return 0;
}

}  // namespace

CommandSpecs environment_commands() {
  Parameters open_parameters{
      positional("SESSION", "The session's name"),
      {"--idle", "DURATION|never", "Stop it after this long unused (default: 5m)"},
      {"--parent", "SESSION", "Share that session's sandbox"},
      {"--adopt", "ID", "First make that session, of the same name, this project's"}};
  for (Parameter& parameter : create_parameters()) {
    // A session's sandbox has the session's name.
    if (parameter.name != "--name") open_parameters.push_back(std::move(parameter));
  }
  return {
      {"init", "Write a small working project into this folder", {}, init},
      {"prepare",
       "Build the project's template, and print its id",
       {provider_option("Default: the project's"), pull_option(), trust_host_ca_flag()},
       prepare},
      {"open", "Create or resume a session's sandbox, and print its id", open_parameters, open},
  };
}

}  // namespace sandfork::cli
