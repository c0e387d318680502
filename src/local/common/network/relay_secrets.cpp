#include "local/common/network/relay_secrets.hpp"

#include <algorithm>

#include "api/values/destination.hpp"
#include "api/values/validate.hpp"
#include "base/errors.hpp"
#include "base/net/certificates.hpp"
#include "base/sys/process.hpp"
#include "base/text/strings.hpp"

namespace sandfork::network {
namespace {

/// As in curl, the spelling in lower case wins.
std::string proxy_variable(const std::string& name) {
  const auto lower = environment_variable(lower_case(name).c_str());
  return std::string(trimmed(lower ? *lower : environment_variable(name.c_str()).value_or("")));
}

std::string read_key(const Secret& secret) {
  const std::string subject = "the secret " + to_string(secret) + " needs its variable, which";
  const std::string key = environment_variable(secret.variable.c_str()).value_or("");
  if (trimmed(key).empty()) fail_input(subject + " is not set; export " + secret.variable);
  return validated_key(subject, key);
}

}  // namespace

void require_usable_proxies() {
  for (const std::string name : {"HTTPS_PROXY", "HTTP_PROXY"}) {
    std::string url = proxy_variable(name);
    if (url.empty()) continue;
    const auto refuse = [&](const std::string& problem) {
      fail_input(std::string(name).append(" cannot be used: ").append(problem));
    };
    if (const std::size_t end = url.find("://"); end != std::string::npos) {
      const std::string scheme = lower_case(url.substr(0, end));
      if (scheme != "http" && !scheme.starts_with("socks"))
        refuse("it must start with http:// or socks5h://");
      url.erase(0, end + 3);
    }
    const std::size_t at = url.rfind('@');
    if (at != std::string::npos && url.find_first_of("/?#@ ") != at)
      refuse("in its user and password, write / ? # @ and space as %2F %3F %23 %40 and %20");
  }
}

RelaySecrets read_relay_secrets(const std::vector<Secret>& secrets) {
  RelaySecrets values{proxy_variable("HTTPS_PROXY"), proxy_variable("HTTP_PROXY"),
                      proxy_variable("NO_PROXY")};
  for (const Secret& secret : secrets) values.keys[secret.variable] = read_key(secret);
  if (std::ranges::any_of(secrets,
                          [](const Secret& secret) { return BaseUrl::parse(secret.url).is_tls; }))
    values.certificate_files = host_certificate_files();
  return values;
}

Fd make_secrets_fd(const RelaySecrets& values) {
  auto [ours, secrets_fd] = make_socket_pair();
  Channel channel(std::move(ours));
  channel.queue(values);
  if (!channel.flush() || channel.has_backlog())
    fail(ErrorCode::exhausted,
         "the secrets and the proxy variables together are too long; use fewer secrets");
  return std::move(secrets_fd);
}

RelaySecrets read_secrets_fd(Fd secrets_fd) {
  return Channel(std::move(secrets_fd)).expect<RelaySecrets>();
}

}  // namespace sandfork::network
