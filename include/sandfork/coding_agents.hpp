// The coding agents that sandfork can install. Each function reads the files that its options name,
// and fails with `invalid_input` on any mistake that it can detect without a network.
#pragma once

#include <chrono>
#include <filesystem>
#include <string>
#include <variant>
#include <vector>

#include <sandfork/agent.hpp>

namespace sandfork {

/// An MCP server, which has either a `command` or a `url`.
struct McpServer {
  std::string name{};
  /// A program that runs in the sandbox, where the agent can read its `env`.
  std::string command{};
  std::vector<std::string> args{};
  Env env{};
  /// A URL that is reached from the host, so `localhost` is the host's. `headers` stay on the host.
  std::string url{};
  Env headers{};
};

/// A skill on this machine: a folder with a SKILL.md, or one Markdown file.
struct LocalSkill {
  std::filesystem::path path{};
};

/// Skills from a git repository.
struct RepoSkills {
  /// `owner/name` on GitHub, or what `git clone` takes.
  std::string source{};
  /// A tag, branch or commit. Default: the repository's default branch.
  std::string ref{};
  /// The skills to install. Required if the repository has several.
  std::vector<std::string> skills{};
};

using Skill = std::variant<LocalSkill, RepoSkills>;

struct ClaudeCodePlugin {
  struct Marketplace {
    std::string name{};
    /// A repository as in `RepoSkills`, or a folder of the project that starts with `./`.
    std::string source{};
    std::string ref{};
  };
  Marketplace marketplace{};
  std::string name{};
};

struct CodexPlugin {
  struct Marketplace {
    std::string name{};
    std::string source{};
    std::string ref{};
    /// Fetches only these paths.
    std::vector<std::string> sparse{};
  };
  Marketplace marketplace{};
  std::string name{};
};

struct PythonPlugin {
  /// A requirement as pip reads it, a `git+` URL, or a path of the project that starts with `./`.
  std::string package{};
};

/// How long a turn waits for the commands that the agent has left in the background. After that
/// they run on, and the turn is complete.
inline constexpr std::chrono::milliseconds kDefaultBackgroundGrace = std::chrono::seconds(60);

struct ClaudeCodeOptions {
  /// The folder that paths are relative to, and that holds `sandbox/skills/`.
  std::filesystem::path project = ".";
  /// The exact version. Default: the one that this release is tested with.
  std::string version{};
  /// The key defaults to `ANTHROPIC_AUTH_TOKEN`, `ANTHROPIC_API_KEY` or `CLAUDE_CODE_OAUTH_TOKEN`,
  /// and the URL to `ANTHROPIC_BASE_URL`. A third party's `base_url` needs an `api_key` too.
  std::string api_key{};
  std::string base_url{};
  std::vector<McpServer> mcp_servers{};
  std::vector<Skill> skills{};
  std::vector<ClaudeCodePlugin> plugins{};
  /// A file that becomes `~/.claude/settings.json`, byte for byte.
  std::filesystem::path settings_file{};
  std::vector<Hook> post_setup{};
  std::vector<Hook> pre_teardown{};
  std::chrono::milliseconds background_grace = kDefaultBackgroundGrace;
};

struct CodexOptions {
  std::filesystem::path project = ".";
  std::string version{};
  /// The key defaults to `CODEX_API_KEY`, what `codex login` saved, or `OPENAI_API_KEY`, and the
  /// URL to `CODEX_BASE_URL`. A third party's `base_url` needs an `api_key` too.
  std::string api_key{};
  std::string base_url{};
  std::vector<McpServer> mcp_servers{};
  std::vector<Skill> skills{};
  std::vector<CodexPlugin> plugins{};
  /// A file that becomes `~/.codex/config.toml`. The tables of MCP servers and plugins are
  /// appended.
  std::filesystem::path config_file{};
  std::vector<Hook> post_setup{};
  std::vector<Hook> pre_teardown{};
  std::chrono::milliseconds background_grace = kDefaultBackgroundGrace;
};

struct BubOptions {
  std::filesystem::path project = ".";
  std::string version{};
  /// The key defaults to `BUB_API_KEY`, and the URL to `BUB_API_BASE`.
  std::string api_key{};
  std::string api_base{};
  std::vector<Skill> skills{};
  std::vector<PythonPlugin> python_plugins{};
  std::vector<Hook> post_setup{};
  std::vector<Hook> pre_teardown{};
  std::chrono::milliseconds background_grace = kDefaultBackgroundGrace;
};

struct CommandAgentOptions {
  /// A shell command. It gets each prompt on stdin, and its stdout is the reply.
  std::string run{};
  std::vector<Hook> post_setup{};
  std::vector<Hook> pre_teardown{};
};

Agent claude_code_agent(ClaudeCodeOptions options = {});
Agent codex_agent(CodexOptions options = {});
Agent bub_agent(BubOptions options = {});
Agent command_agent(const CommandAgentOptions& options);

}  // namespace sandfork
