#pragma once

#include <string>
#include <vector>

#include "agents/core/definition.hpp"

namespace sandfork::agents {

void validate_servers(const std::vector<McpServer>& servers);

/// Without `env`, `headers` or the query of a URL.
Json describe_servers(const std::vector<McpServer>& servers);

/// What may be secret of a server is on no disk. The agent's process gets it in these variables.
class McpVariables {
 public:
  McpVariables(const McpServer& server, std::size_t index);

  std::string url() const { return prefix_ + "URL"; }
  /// For each name in the server's `env` or `headers`, the variable that holds its value.
  Env names() const;

  /// Those that go in as they are.
  Env plain_values() const;
  /// Those that go in as stand-ins.
  Route route() const;
  /// What comes before a header's variable, such as `Bearer `.
  std::string scheme_of(const std::string& name) const;

 private:
  const Env& given() const { return server_->url.empty() ? server_->env : server_->headers; }
  bool is_key(const std::string& name) const;

  const McpServer* server_;
  std::string prefix_;
};

}  // namespace sandfork::agents
