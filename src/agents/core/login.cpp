// Decides which of the user's API keys is sent to which URL.
#include "agents/core/definition.hpp"
#include "api/values/destination.hpp"
#include "api/values/validate.hpp"
#include "base/errors.hpp"
#include "base/sys/process.hpp"
#include "base/text/strings.hpp"

namespace sandfork::agents {
namespace {

std::string variable(const std::string& name) {
  return std::string(trimmed(environment_variable(name.c_str()).value_or("")));
}

std::string either(const std::string& first, const std::string& second) {
  return first.empty() ? second : first;
}

/// Whether `url` is `base` or lies below it.
bool is_within(const std::string& url, const std::string& base) {
  try {
    const BaseUrl inner = BaseUrl::parse(without_query(url));
    const BaseUrl outer = BaseUrl::parse(without_query(base));
    return inner.origin == outer.origin && outer.covers(inner.path + "/");
  } catch (const Error&) {
    return false;
  }
}

Route checked_route(const std::string& user, const ModelApi& api, std::string url, Env keys) {
  if (url.empty())
    fail_input(user + " needs the base URL of its model's API: export " + api.base_url_variable);
  while (url.ends_with('/')) url.pop_back();
  return trying_to("use the key and base URL of " + user,
                   [&] { return validated(std::vector{Route{url, std::move(keys)}})[0]; });
}

}  // namespace

std::string Login::key() const {
  // An empty variable hides the saved key. That keeps a node of a cluster from using its own.
  const bool is_unset = ::getenv(variable.c_str()) == nullptr;
  return is_unset && read_saved ? read_saved() : agents::variable(variable);
}

Route route_to(const std::string& user, const ModelApi& api, std::vector<Login> logins) {
  const std::string named_url =
      either(std::string(trimmed(api.base_url)), variable(api.base_url_variable));
  if (const std::string key(trimmed(api.key)); !key.empty())
    return checked_route(user, api, either(named_url, api.default_base_url),
                         {{api.key_variable, key}});

  if (logins.empty()) logins = {{api.key_variable, api.base_url_variable, api.default_base_url}};
  std::string withheld;
  for (const Login& login : logins) {
    const std::string key = login.key();
    if (key.empty()) continue;
    const std::string own_url = either(variable(login.base_url_variable), login.vendor_url);
    const std::string url = either(named_url, own_url);
    if (login.vendor_url.empty() || url == own_url || is_within(url, own_url) ||
        is_within(url, login.vendor_url))
      return checked_route(
          user, api, url,
          login.to_variables ? login.to_variables(key) : Env{{login.variable, key}});
    if (withheld.empty() || !login.read_saved) withheld = login.variable;
  }
  if (withheld.empty())
    fail_input(user + " needs a key: export " + api.key_variable +
               ", or use a script in place of the model");
  // If the URL is invalid, `checked_route` reports that first.
  const Route route = checked_route(user, api, named_url, {});
  fail_input(user + " needs a key for " + BaseUrl::parse(without_query(route.url)).origin +
             ", since " + withheld + " belongs to another URL: " +
             (api.base_url.empty()
                  ? "export " + api.key_variable
                  : "set `api_key` beside `base_url`, such as api_key = \"${MY_KEY}\""));
}

}  // namespace sandfork::agents
