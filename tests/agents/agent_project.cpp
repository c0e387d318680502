#include "agents/agent_project.hpp"

#include <algorithm>

#include "base/text/strings.hpp"

namespace sandfork::test {

void AgentProject::TearDown() {
  sandboxes_.clear();
  for (const Snapshot& snapshot : local().list_snapshots()) {
    if (!snapshot.name.starts_with("template-") &&
        std::ranges::count(snapshots_before_, snapshot.id, &Snapshot::id) == 0)
      local().delete_snapshot(snapshot);
  }
}

std::string AgentProject::commit(const fs::path& folder, const std::string& tag) const {
  const HostResult git =
      shell("cd " + folder.string() +
            "; git init -qb main; git config uploadpack.allowFilter true; git add -A; "
            "git -c user.name=test -c user.email=test@localhost commit -qm Change; git tag " +
            tag + "; git rev-parse HEAD");
  EXPECT_EQ(git.status, 0) << git.err;
  return std::string(trimmed(git.out));
}

EnvironmentOptions AgentProject::settings() const {
  return {
      .provider = local(), .project = project(), .network = NetworkPolicy{}, .trust_host_ca = true};
}

Experiment AgentProject::read(const std::string& text) const {
  write("experiments/x.toml", text);
  return read_experiment("x", settings(), [](const std::string&) { return local(); });
}

HostResult AgentProject::shell(const std::string& script, const std::string& input) const {
  return run_on_host(
      "PATH=" + built_program("") + ":$PATH; cd " + project().string() + "; set -e; " + script,
      input);
}

const Sandbox& AgentProject::install(const Agent& agent) { return install(agent, settings()); }

const Sandbox& AgentProject::install(const Agent& agent, const EnvironmentOptions& environment) {
  const PreparedAgent prepared = agent.prepare(sandfork::environment(environment));
  setup = Json::parse(prepared.setup);
  return sandboxes_.emplace_back(create_sandbox({.provider = local(), .from = prepared.snapshot}));
}

ConversationOptions AgentProject::scripted(const std::string& script) const {
  write("script.toml", script);
  return {.model = {.script = project() / "script.toml"}};
}

std::vector<std::string> outline(const Turn& turn) {
  using enum Event::Type;
  std::vector<std::string> lines;
  for (const Event& event : turn.events) {
    std::string& line = lines.emplace_back(to_string(event.type));
    if (event.type == operation_started) line += " " + std::string(to_string(event.tool));
    if (event.type == operation_finished) line += " " + std::string(to_string(event.outcome));
    if (event.type == message || event.type == error) line += " " + event.text;
    if (!event.name.empty()) line += " " + event.name;
  }
  return lines;
}

std::string texts(const Turn& turn, Event::Type type) {
  std::string all;
  for (const Event& event : turn.events) all += event.type == type ? event.text + "\n" : "";
  return all;
}

}  // namespace sandfork::test
