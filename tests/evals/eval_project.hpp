// The fixture for tests that write evals into a project and run them.
#pragma once

#include "agents/agent_project.hpp"

namespace sandfork::test {

/// A project whose experiment `sh` runs each prompt as a shell command.
class EvalProject : public AgentProject {
 protected:
  EvalProject() { experiment("sh"); }

  void experiment(const std::string& name, const std::string& top = "") const {
    write("experiments/" + name + ".toml", top + "\n[agent]\nkind = 'command'\nrun = 'sh'\n");
  }

  void eval(const std::string& name, const std::string& prompt, const std::string& rest = "",
            const std::string& top = "") const {
    write("evals/" + name + "/eval.toml",
          top + "\n[[turn]]\nprompt = '''" + prompt + "'''\n" + rest);
  }

  EvalOptions options() const {
    return {settings(), [](const std::string&) { return local(); }};
  }

  /// For each attempt, `EVAL VERDICT`, and `: REASON` if it has one.
  static std::vector<std::string> verdicts(const sandfork::Run& run) {
    std::vector<std::string> lines;
    lines.reserve(run.attempts.size());
    for (const Attempt& each : run.attempts)
      lines.push_back(each.eval + " " + std::string(to_string(each.verdict)) +
                      (each.reason.empty() ? "" : ": " + each.reason));
    return lines;
  }
};

}  // namespace sandfork::test
