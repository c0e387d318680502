// Validates MCP servers, and passes their URLs and secrets to an agent through variables.
#include <set>

#include "agents/install/extensions.hpp"
#include "api/values/destination.hpp"
#include "api/values/validate.hpp"
#include "base/errors.hpp"
#include "base/text/strings.hpp"

namespace sandfork::agents {
namespace {

/// This many routes, with the model's and the trace receiver's, fit in one call of `lend`.
constexpr std::size_t kMaxServers = 30;

void validate_remote(const McpServer& server) {
  if (!server.args.empty() || !server.env.empty())
    fail_input("`args` and `env` go with `command`, not `url`");
  trying_to("use its URL", [&] { BaseUrl::parse(without_query(server.url)); });
  validated_headers(server.headers);
}

void validate_server(const McpServer& server) {
  if (server.name.empty() || !is_alphanumeric(server.name, "-_"))
    fail_input("its name takes letters, digits, '-' and '_'");
  if (server.command.empty() == server.url.empty())
    fail_input("it needs a `command` or a `url`, and not both");
  if (!server.url.empty()) {
    validate_remote(server);
    return;
  }
  if (!server.headers.empty()) fail_input("`headers` go with `url`, not `command`");
  validate_env(server.env);
}

}  // namespace

void validate_servers(const std::vector<McpServer>& servers) {
  if (servers.size() > kMaxServers) fail_input("an agent can have at most 30 MCP servers");
  std::set<std::string> names;
  for (const McpServer& server : servers) {
    trying_to("use the MCP server " + quote(server.name), [&] { validate_server(server); });
    if (!names.insert(server.name).second)
      fail_input("two MCP servers are named " + quote(server.name) + "; rename one");
  }
}

Json describe_servers(const std::vector<McpServer>& servers) {
  return array_of(servers, [](const McpServer& server) {
    if (!server.url.empty())
      return Json::object({{"name", server.name}, {"url", without_query(server.url)}});
    return Json::object(
        {{"name", server.name}, {"command", server.command}, {"args", server.args}});
  });
}

McpVariables::McpVariables(const McpServer& server, std::size_t index)
    : server_(&server), prefix_("SANDFORK_MCP_" + std::to_string(index) + "_") {}

Env McpVariables::names() const {
  Env names;
  for (const auto& [name, value] : given())
    names.emplace(name, prefix_ + std::to_string(names.size()));
  return names;
}

/// Ordinary headers are not keys, or the broker would mask their values in every response.
bool McpVariables::is_key(const std::string& name) const {
  const std::set<std::string> ordinary{"accept", "content-type", "mcp-protocol-version",
                                       "user-agent"};
  return !server_->url.empty() && !ordinary.contains(lower_case(name));
}

std::string McpVariables::scheme_of(const std::string& name) const {
  const std::string scheme = "bearer ";
  const std::string_view value = trimmed(given().at(name));
  return is_key(name) && lower_case(value).starts_with(scheme)
             ? std::string(value.substr(0, scheme.size()))
             : "";
}

Env McpVariables::plain_values() const {
  Env values;
  for (const auto& [name, variable] : names()) {
    if (!is_key(name)) values[variable] = given().at(name);
  }
  return values;
}

Route McpVariables::route() const {
  Route route{server_->url};
  for (const auto& [name, variable] : names()) {
    if (!is_key(name)) continue;
    route.keys[std::string(variable).append(":").append(name)] =
        trimmed(given().at(name)).substr(scheme_of(name).size());
  }
  return route;
}

}  // namespace sandfork::agents
