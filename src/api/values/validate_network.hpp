// The rules for what `sandfork/network.hpp` takes. Each fails with `invalid_input`.
#pragma once

#include <sandfork/network.hpp>

namespace sandfork {

inline constexpr std::size_t kMaxSecrets = 32;

void validate_policy(const NetworkPolicy& policy);
void validate_port(std::uint16_t port);
void validate_host_ports(const std::vector<HostPort>& ports);
/// From `PORT` or `HOST:INSIDE`, as users write it.
HostPort parse_host_port(const std::string& text);
/// From `VAR@URL` or `VAR:HEADER@URL`, as users write it.
Secret parse_secret(const std::string& text);
/// `env` is what the same call sets.
void validate_secrets(const std::vector<Secret>& secrets, const Env& env);

/// Returns it as a header can hold it. A message starts with `subject`, and never shows the key.
std::string validated_key(const std::string& subject, std::string_view key);
/// These two return them with such values.
Env validated_headers(Env headers);
std::vector<Route> validated(std::vector<Route> routes);

}  // namespace sandfork
