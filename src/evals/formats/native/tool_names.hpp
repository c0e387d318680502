#pragma once

#include <string>

#include <sandfork/agent.hpp>

namespace sandfork::evals {

/// Fails with `invalid_input` if a check names a tool in a way that no call of this agent can
/// match, such as `shel`. Such a check would always pass, or always fail. A pattern is never
/// refused.
void require_known_tool(const std::string& name, const Agent& agent);

}  // namespace sandfork::evals
