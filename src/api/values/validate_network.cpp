#include "api/values/validate_network.hpp"

#include <algorithm>
#include <set>

#include "api/values/destination.hpp"
#include "api/values/key_name.hpp"
#include "base/errors.hpp"
#include "base/text/strings.hpp"

namespace sandfork {
namespace {

constexpr std::size_t kMaxEntries = 4096;
constexpr std::size_t kMaxHostPorts = 32;
constexpr std::size_t kMaxVariable = 128;
constexpr std::size_t kMaxKey = 8192;

void validate_secret(const Secret& secret) {
  const std::string& name = secret.variable;
  if (name.empty() || name.size() > kMaxVariable || !is_alphanumeric(name, "_") ||
      parse_number<int>(name.substr(0, 1))) {
    // Not quoted: most likely it is the key itself.
    fail_input(
        "a secret takes the name of a variable, such as API_KEY, and not its value: up to 128 "
        "letters, digits and '_'");
  }
  // Not quoted either, since `VAR:KEY@URL` is an easy mistake.
  if (secret.header.size() > kMaxVariable || !is_alphanumeric(secret.header, "-_"))
    fail_input("the header of the secret " + name +
               " takes up to 128 letters, digits, '-' and '_'");
  try {
    BaseUrl::parse(secret.url);
  } catch (const Error& error) {
    fail_input("the URL of the secret " + name + " is not valid: " + error.what());
  }
}

}  // namespace

void validate_policy(const NetworkPolicy& policy) {
  if (policy.allow.size() + policy.deny.size() > kMaxEntries)
    fail_input("a network policy can have at most 4096 entries");
  for (const std::string& entry : policy.allow) Rule::parse(entry);
  for (const std::string& entry : policy.deny) Rule::parse(entry);
}

void validate_port(std::uint16_t port) {
  if (port == 0) fail_input("a port is a number from 1 to 65535, not 0");
}

void validate_host_ports(const std::vector<HostPort>& ports) {
  if (ports.size() > kMaxHostPorts) fail_input("a sandbox can have at most 32 host ports");
  for (const HostPort& port : ports) {
    validate_port(port.host);
    validate_port(port.inside);
    if (std::ranges::find(ports, port.inside, &HostPort::inside)->host != port.host)
      fail_input("two host ports are mapped to the sandbox's port " + std::to_string(port.inside));
  }
}

HostPort parse_host_port(const std::string& text) {
  const auto parts = split(text, ':');
  const bool has_shape = parts.size() == 1 || parts.size() == 2;
  const auto host = has_shape ? parse_number<std::uint16_t>(parts.front()) : std::nullopt;
  const auto inside = has_shape ? parse_number<std::uint16_t>(parts.back()) : std::nullopt;
  if (!host || !inside || *host == 0 || *inside == 0)
    fail_input(quote(text) + " is not a host port: give PORT or HOST:INSIDE, each from 1 to 65535");
  return HostPort::mapped(*host, *inside);
}

Secret parse_secret(const std::string& text) {
  const std::size_t at = text.find('@');
  // Not quoted, since it may hold the key.
  if (at == std::string::npos)
    fail_input("a secret is VAR@URL, such as API_KEY@https://api.example.com");
  auto [variable, header] = parse_key_name(text.substr(0, at));
  return {std::move(variable), text.substr(at + 1), std::move(header)};
}

void validate_secrets(const std::vector<Secret>& secrets, const Env& env) {
  if (secrets.size() > kMaxSecrets) fail_input("a sandbox can have at most 32 secrets");
  std::set<std::string> taken;
  for (const Secret& secret : secrets) {
    validate_secret(secret);
    for (const std::string& name : {secret.variable, secret.variable + "_URL"}) {
      if (env.contains(name))
        fail_input("the secret " + secret.variable + " sets " + name +
                   "; do not set it as a variable too");
      if (!taken.insert(name).second)
        fail_input("two secrets set " + name + "; give each its own name");
    }
  }
}

std::string validated_key(const std::string& subject, std::string_view key) {
  // A header cannot start or end with space, and a file saved on Windows leaves a CR behind.
  key = trimmed(key);
  if (key.empty()) fail_input(subject + " is empty");
  if (key.size() > kMaxKey) fail_input(subject + " is longer than 8 KiB");
  if (printable(key) != key) fail_input(subject + " holds a line break or a control character");
  return std::string(key);
}

Env validated_headers(Env headers) {
  for (auto& [name, value] : headers) {
    if (name.empty() || !is_alphanumeric(name, "-_"))
      fail_input(quote(name) + " is not the name of a header");
    value = validated_key(std::string("the header ").append(name), value);
  }
  return headers;
}

std::vector<Route> validated(std::vector<Route> routes) {
  if (routes.size() > kMaxSecrets) fail_input("a loan can have at most 32 routes");
  for (Route& route : routes) {
    trying_to("use a route's URL", [&] { BaseUrl::parse(without_query(route.url)); });
    std::set<std::string> names;
    for (auto& [text, key] : route.keys) {
      const KeyName name = parse_key_name(text);
      validate_secret({name.variable, without_query(route.url), name.header});
      if (!names.insert(name.variable).second)
        fail_input("a route has two keys named " + name.variable);
      key = validated_key("the key " + name.variable, key);
    }
  }
  return routes;
}

}  // namespace sandfork
