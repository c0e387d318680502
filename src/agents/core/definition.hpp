// Describes an agent to the rest of sandfork: what to install, how to sign in, how to run a turn.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <sandfork/agent.hpp>
#include <sandfork/coding_agents.hpp>

#include "agents/core/install_target.hpp"
#include "base/json/json.hpp"

namespace sandfork::agents {

/// One way to sign in to a model's API.
struct Login {
  /// The host's variable that holds the key.
  std::string variable{};
  /// The host's variable, if any, with which a user names another URL for this key.
  std::string base_url_variable{};
  /// The vendor's own URL. It is empty if the key may be any vendor's.
  std::string vendor_url{};
  /// Reads the key from the agent's own files when the variable is unset. It may return "".
  std::function<std::string()> read_saved{};
  /// Makes the variables that the agent gets for the key. The default is `variable` alone.
  std::function<Env(const std::string& key)> to_variables{};

  /// Returns the key, or "" if the user has none.
  std::string key() const;
};

/// Returns a route with the first of `logins` that the user has and that belongs to the URL. The
/// default login is the variables of `api`. A vendor's key goes only to that vendor's URL or to its
/// own `base_url_variable`, but `api.key` goes wherever `api` says. `user` is named in errors.
Route route_to(const std::string& user, const ModelApi& api, std::vector<Login> logins = {});

struct InstallPart {
  /// The cache key, which must change whenever what `install` installs does.
  std::string key{};
  std::function<void(InstallTarget&)> install{};
  /// An addition to the cache key that stays out of the manifest, as in `PrepareStep`.
  std::string nonce{};
};

/// What to install, with every repository fetched and every file hashed.
struct InstallPlan {
  /// The parts of the program, each of which is cached separately.
  std::vector<InstallPart> program{};
  /// Whether installing needs the internet. Such a program must lie wholly in its own folder.
  bool is_built_online = false;
  /// The skills, plugins and settings, which are cached as one layer on top of the program.
  std::vector<InstallPart> extensions{};
  /// The names of the skills that the agent must list when it starts.
  std::vector<std::string> skills{};
  /// The members that the agent adds to its manifest.
  std::vector<Json::Member> manifest{};
};

/// Whether an agent's turns say what they cost, without `prices` from the user.
enum class ReportsCost { never, maybe, always };

struct Definition {
  static const Definition& of(const Agent& agent) { return *agent.definition_; }

  std::string name{};
  /// Plans the installation. It is unset for an agent that needs no sandbox.
  std::function<InstallPlan(const Provider&, const TaskOptions&)> plan{};
  std::optional<ModelApi> api{};
  /// The ways to sign in to `api`, in order. The default is the variables of `api`.
  std::vector<Login> logins{};
  std::vector<McpServer> mcp_servers{};
  /// The names of the spans to keep. An empty list keeps all.
  std::vector<std::string> spans{};
  /// Runs a turn. `skills` lists the planned skills to verify, and is empty after the first turn.
  std::function<TurnStatus(TurnContext&, const std::vector<std::string>& skills)> send{};
  std::vector<Hook> post_setup{};
  std::vector<Hook> pre_teardown{};
  /// The user's shell command, if the agent is one.
  std::string command{};
  /// Whether its turns report tool calls, skills and usage, which some checks need.
  bool reports_tools = true;
  ReportsCost reports_cost = ReportsCost::maybe;
};

/// Validates the fields that all agents share, and wraps the definition in an `Agent`.
Agent make_agent(Definition definition);

}  // namespace sandfork::agents
