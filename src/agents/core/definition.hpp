// What an `Agent` is inside.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <sandfork/coding_agents.hpp>

#include "agents/core/install_target.hpp"
#include "agents/core/login.hpp"
#include "base/json/json.hpp"

namespace sandfork::agents {

/// One thing to install.
struct Part {
  /// Differs if anything that it installs does.
  std::string key{};
  std::function<void(InstallTarget&)> install{};
  /// As that of a `PrepareStep`. It keys the cache, and is no part of the manifest.
  std::string nonce{};
};

/// What to install, with every repository fetched and every file hashed.
struct Plan {
  /// Each is cached by itself.
  std::vector<Part> program{};
  /// The program is all in its folder, and needs the internet to get there.
  bool is_built_online = false;
  /// They are cached as one, on top.
  std::vector<Part> extensions{};
  /// Those that the agent must list when it starts.
  std::vector<std::string> skills{};
  /// Members of the manifest.
  std::vector<Json::Member> manifest{};
};

struct Definition {
  static const Definition& of(const Agent& agent) { return *agent.definition_; }

  std::string name{};
  /// Unset if it needs no sandbox.
  std::function<Plan(const Provider&, const TaskOptions&)> plan{};
  std::optional<ModelApi> api{};
  /// The ways to sign in to `api`, in order. Default: its own variables.
  std::vector<Login> logins{};
  std::vector<McpServer> mcp_servers{};
  /// The names of the spans to keep. Default: all.
  std::vector<std::string> spans{};
  /// `skills` are those of the plan, until a turn has seen them.
  std::function<TurnStatus(TurnContext&, const std::vector<std::string>& skills)> send{};
  std::vector<Hook> post_setup{};
  std::vector<Hook> pre_teardown{};
  /// For an agent that is a user's shell command: that command.
  std::string command{};
};

/// Checks what all agents have.
Agent make_agent(Definition definition);

}  // namespace sandfork::agents
