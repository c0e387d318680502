// Provides the fixture for tests that run once for each real coding agent.
#pragma once

#include "agents/agent_project.hpp"
#include "base/text/strings.hpp"

namespace sandfork::test {

/// For tests of the real claude-code, codex or bub, whose name is the parameter.
// NOLINTNEXTLINE(misc-multiple-inheritance): how GoogleTest gives a fixture a parameter.
class RealProgram : public AgentProject, public testing::WithParamInterface<std::string> {
 protected:
  static bool is(const std::string& kind) { return GetParam() == kind; }
  static std::string by_agent(const char* claude, const char* codex, const char* bub) {
    if (is("bub")) return bub;
    return is("codex") ? codex : claude;
  }

  Agent agent(const std::string& options = "") const {
    return read("[agent]\nkind = '" + GetParam() + "'\n" + options).agent;
  }
};

inline auto all_programs() { return testing::Values("claude-code", "codex", "bub"); }
inline std::string program_name(const testing::TestParamInfo<std::string>& each) {
  return replace_all(each.param, "-", "_");
}

}  // namespace sandfork::test
