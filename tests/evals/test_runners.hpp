// The fixture for tests that need real Python test runners in a sandbox.
#pragma once

#include "agents/agent_project.hpp"

namespace sandfork::test {

/// Sandboxes that have pytest, a plugin for it, and a virtual environment with another pytest.
class TestRunners : public AgentProject {
 protected:
  Sandbox create(const Env& env = {}) {
    if (!prepared_) {
      EnvironmentOptions options = settings();
      options.project.clear();
      options.prepare = {
          "sudo -E python3 -m pip install --quiet pytest==8.4.2 pytest-timeout==2.4.0 && "
          "python3 -m venv --without-pip ~/venv && "
          "cp -r /usr/local/lib/python3*/dist-packages/* ~/venv/lib/python3*/site-packages && "
          "sudo install -d -o user /tests"};
      prepared_ = command_agent({"true"}).prepare(environment(options)).snapshot;
    }
    return create_sandbox({.provider = local(), .from = *prepared_, .env = env});
  }

 private:
  std::optional<Snapshot> prepared_;
};

/// What `script` changes in the workspace, as an attempt records it.
inline Attempt attempt_of(const Sandbox& sandbox, const std::string& script) {
  const Snapshot before = sandbox.snapshot();
  output_of(sandbox, "set -e; " + script);
  Attempt attempt{.workspace = sandbox.cwd()};
  for (Change& change : sandbox.diff({.since = before, .patch = true, .within = sandbox.cwd()})) {
    if (change.type == FileType::directory) continue;
    attempt.patch += change.patch;
    change.path = fs::path(change.path).lexically_relative(sandbox.cwd());
    attempt.changes.push_back(std::move(change));
  }
  return attempt;
}

}  // namespace sandfork::test
