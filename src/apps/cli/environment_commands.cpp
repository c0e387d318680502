// The commands that work with a project's environment: `init`, `prepare` and `open`.
#include <array>

#include "api/session_index.hpp"
#include "api/state.hpp"
#include "apps/cli/commands.hpp"
#include "apps/cli/create_options.hpp"
#include "apps/cli/output.hpp"
#include "apps/cli/project.hpp"
#include "apps/cli/providers.hpp"
#include "apps/cli/values.hpp"
#include "base/errors.hpp"
#include "base/ids.hpp"
#include "base/sys/files.hpp"
#include "base/text/strings.hpp"
#include "environments/sessions.hpp"

namespace sandfork::cli {
namespace {

constexpr std::array<std::pair<const char*, const char*>, 3> kStarterFiles{{
    {"sandfork.toml", R"([environment]
# Any OCI image, such as "node:24-slim". If sandbox/Dockerfile exists, it is used instead.
image = "default"
env = { GREETING = "Hello" }

# Run once, with the network open. Each step is cached, so an edit reruns from that step.
prepare = [
  "git init -q && git add . && git -c user.name=sandfork -c user.email= commit -qm Start",
  # "pip install pytest",
]

# What sessions can reach. Default: the internet.
# allow = ["pypi.org", "files.pythonhosted.org"]
# secrets = ["ANTHROPIC_API_KEY@https://api.anthropic.com"]
)"},
    {"sandbox/workspace/hello.py", R"(import os

print(os.environ["GREETING"], "from", os.getcwd())
)"},
    {"sandbox/skills/greeting/SKILL.md", R"(---
name: greeting
description: Use when asked to greet someone.
---

Run `python3 hello.py`, and pass on what it prints.
)"},
}};

int init(const Arguments& /*arguments*/) {
  for (const auto& [path, content] : kStarterFiles) {
    if (stat_at(AT_FDCWD, path))
      fail(ErrorCode::conflict, quote(path) + " exists already; nothing was written");
  }
  std::string written;
  for (const auto& [path, content] : kStarterFiles) {
    make_dirs(AT_FDCWD, split_path(path).parent);
    create_file(AT_FDCWD, path, content);
    written.append(path) += '\n';
  }
  print(written);
  print_notice("try it: sandfork open demo && sandfork exec demo -- python3 hello.py");
  return 0;
}

int prepare(const Arguments& arguments) {
  EnvironmentOptions project = current_project();
  if (arguments.has("--provider")) project.provider = chosen_provider(arguments);
  if (const auto policy = arguments.find("--pull"))
    project.pull_policy = parse_pull_policy(*policy);
  ProgressLine progress;
  return progress.finish(environment(project).prepare({.on_progress = progress.callback()}).id);
}

Timeout idle_from(const Arguments& arguments) {
  const auto text = arguments.find("--idle");
  if (!text) return kDefaultIdle;
  return *text == "never" ? Timeout() : parse_duration("--idle", *text);
}

int open(const Arguments& arguments) {
  const std::string& session = arguments.get("SESSION");
  if (arguments.has("--image") && arguments.has("--from"))
    fail_input("give --image or --from, not both");
  EnvironmentOptions project = environment_for_sessions();
  if (arguments.has("--provider") || arguments.has("--from"))
    project.provider = chosen_provider(arguments, arguments.text("--from"));
  const CreateOptions given = create_options_from(arguments);
  if (arguments.has("--image")) project.image = given.image;
  if (arguments.has("--pull")) project.pull_policy = given.pull_policy;
  if (is_id(session) && id_of_sandbox(Internals::driver_of(project.provider), session))
    fail_input("`open` takes a session's name, and " + session +
               " is the id of a sandbox; use `start`, or `open NAME --adopt " + session + "`");
  if (const auto id = arguments.find("--adopt"))
    environments::adopt_session(environment(project).options(), session, *id);
  ProgressLine progress;
  const Sandbox sandbox = environment(project).open(session, {.from = given.from,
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
                                                              .parent = arguments.text("--parent"),
                                                              .on_progress = progress.callback()});
  return progress.finish(sandbox.id());
}

}  // namespace

CommandSpecs environment_commands() {
  Parameters open_parameters{
      positional("SESSION", "The session's name"),
      {"--idle", "DURATION|never", "Stop the sandbox after it is idle this long (default: 5m)"},
      {"--parent", "SESSION", "Use this other session's sandbox instead of a new one"},
      {"--adopt", "ID", "First move this sandbox, a session of the same name, to this project"}};
  for (Parameter& parameter : create_parameters()) {
    // A session's sandbox has the session's name.
    if (parameter.name != "--name") open_parameters.push_back(std::move(parameter));
  }
  return {
      {"init", "Write a small working project into this folder", {}, init},
      {"prepare",
       "Build the project's template, and print its id",
       {provider_option("Where to build it (default: the project's provider)"), pull_option(),
        trust_host_ca_flag()},
       prepare,
       CommandSpec::Kind::plain,
       project_has_remote_provider},
      {"open", "Create or resume a session's sandbox, and print its id", open_parameters, open,
       CommandSpec::Kind::plain, project_has_remote_provider},
  };
}

}  // namespace sandfork::cli
