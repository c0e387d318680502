#include "api/values/validate.hpp"

#include <algorithm>
#include <filesystem>
#include <set>

#include <climits>

#include "api/values/destination.hpp"
#include "api/values/network_values.hpp"
#include "base/errors.hpp"
#include "base/ids.hpp"
#include "base/sys/process.hpp"
#include "base/text/strings.hpp"

namespace sandfork {
namespace {

constexpr std::size_t kMaxName = 64;
constexpr std::size_t kMaxImageName = 255;
constexpr std::size_t kMaxLabels = 32;
constexpr std::size_t kMaxLabelBytes = 4096;
constexpr std::size_t kMaxEntries = 4096;
constexpr std::size_t kMaxHostPorts = 32;
constexpr std::size_t kMaxVariable = 128;
constexpr std::size_t kMaxKey = 8192;
// The kernel's limits for one argument or variable, and for all of them under an 8 MiB stack.
constexpr std::size_t kMaxArgument = (std::size_t{128} << 10U) - 1;
constexpr std::size_t kMaxArguments = std::size_t{2} << 20U;

bool has_nul(std::string_view text) { return text.find('\0') != std::string_view::npos; }

bool is_word(std::string_view text, std::string_view punctuation, std::size_t longest) {
  return !text.empty() && text.size() <= longest && is_alphanumeric(text.substr(0, 1)) &&
         is_alphanumeric(text, punctuation);
}

void refuse_id_as_name(const std::string& name) {
  if (is_id(name)) fail_input("the name " + quote(name) + " has the form of an id; choose another");
}

void require_utf8(std::string_view what, std::string_view text) {
  if (!is_utf8(text)) fail_input(std::string(what) + " is not valid UTF-8");
}

std::string normal_cwd(const std::string& cwd) {
  if (!cwd.starts_with('/')) fail_input("cwd " + quote(cwd) + " is not an absolute path");
  validate_path(cwd);
  require_utf8("cwd " + quote(cwd), cwd);
  const std::filesystem::path relative = std::filesystem::path(cwd).relative_path();
  std::string normal = ("/" / relative).lexically_normal();
  if (normal.size() > 1 && normal.ends_with('/')) normal.pop_back();
  return normal;
}

void validate_labels(const Labels& labels) {
  if (labels.size() > kMaxLabels) fail_input("a sandbox can have at most 32 labels");
  for (const auto& [key, value] : labels) {
    const std::string what = "the label " + quote(key);
    if (key.empty()) fail_input("a label has an empty key");
    if (key.size() + value.size() > kMaxLabelBytes) fail_input(what + " is longer than 4096 bytes");
    require_utf8(what, key);
    require_utf8(what, value);
  }
}

void validate_limits(const Limits& limits) {
  constexpr std::uint64_t kMebibyte = std::uint64_t{1} << 20U;
  constexpr std::uint64_t kMostBytes = std::uint64_t{1} << 50U;
  const auto require = [](const auto& limit, auto least, auto most, const std::string& range) {
    // The comparison is negated so that NaN fails too.
    if (limit && !(*limit >= least && *limit <= most)) fail_input("the limit on " + range);
  };
  require(limits.cpus, 0.01, 4096.0, "CPUs must be from 0.01 to 4096");
  require(limits.memory, 16 * kMebibyte, kMostBytes, "memory must be from 16M to 1024T");
  require(limits.pids, 4U, 4'194'304U, "processes must be from 4 to 4194304");
  require(limits.disk, kMebibyte, kMostBytes, "disk must be from 1M to 1024T");
  require(limits.ttl, std::chrono::milliseconds(1), std::chrono::years(100),
          "a lifetime must be from 1ms to 100 years");
}

void validate_secret(const Secret& secret) {
  const std::string& name = secret.variable;
  if (name.empty() || name.size() > kMaxVariable || !is_alphanumeric(name, "_") ||
      parse_number<int>(name.substr(0, 1))) {
    // The message does not quote the name, which is most likely the key itself.
    fail_input(
        "a secret takes the name of a variable, such as API_KEY, and not its value: up to 128 "
        "letters, digits and '_'");
  }
  // The message does not quote the header, since `VAR:KEY@URL` is an easy mistake.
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

bool trusts_host_ca_everywhere() {
  const std::string value = environment_variable(kTrustHostCaVariable).value_or("0");
  if (value != "0" && value != "1")
    fail_input(std::string(kTrustHostCaVariable) + " takes 0 or 1, not " + quote(value));
  return value == "1";
}

void validate_name(std::string_view kind, const std::string& name) {
  if (!is_word(name, "_.-", kMaxName)) {
    fail_input(
        quote(name) + " is not a valid " + std::string(kind) +
        " name: use up to 64 letters, digits, '_', '.' and '-', starting with a letter or digit");
  }
  refuse_id_as_name(name);
}

bool is_valid_name(const std::string& name) {
  return is_word(name, "_.-", kMaxName) && !is_id(name);
}

void validate_image_name(const std::string& name) {
  if (!is_word(name, "_.-/:@", kMaxImageName)) {
    fail_input(
        quote(name) +
        " is not a valid image name: use up to 255 letters, digits and '_.-/:@', starting with "
        "a letter or digit");
  }
  refuse_id_as_name(name);
}

void validate_tag(const std::string& name) {
  validate_image_name(name);
  if (name.find('@') != std::string::npos)
    fail_input(quote(name) + " has a digest; give a name or NAME:TAG");
}

void validate_reference(std::string_view kind, const std::string& reference) {
  if (!is_word(reference, "_.-/:@", kMaxImageName)) {
    fail_input(quote(reference) + " is not a valid " + std::string(kind) + " id or name");
  }
}

void validate_command(const Command& command) {
  if (command.argv().empty() || command.argv()[0].empty()) fail_input("the command is empty");
  std::size_t total = 0;
  for (const std::string& argument : command.argv()) {
    if (has_nul(argument)) fail_input("the argument " + quote(argument) + " holds a NUL byte");
    if (argument.size() > kMaxArgument) {
      fail_input("a script or argument is 128 KiB or longer; pass it in a file or on stdin");
    }
    total += argument.size() + 1 + sizeof(char*);
  }
  if (total > kMaxArguments) fail_input("the command's arguments are longer than 2 MiB");
}

void validate_env(const Env& env) {
  std::size_t total = 0;
  for (const auto& [name, value] : env) {
    if (name.empty() || has_nul(name) || name.find('=') != std::string::npos) {
      fail_input(quote(name) + " is not a valid name for an environment variable");
    }
    if (has_nul(value)) fail_input("the variable " + quote(name) + " holds a NUL byte");
    const std::size_t size = name.size() + 1 + value.size();
    if (size > kMaxArgument) fail_input("the variable " + quote(name) + " is 128 KiB or longer");
    total += size + 1 + sizeof(char*);
  }
  if (total > kMaxArguments) fail_input("the environment is longer than 2 MiB");
}

void validate_stored_env(const Env& env) {
  validate_env(env);
  for (const auto& [name, value] : env) {
    require_utf8("the variable " + quote(name), name);
    require_utf8("the variable " + quote(name), value);
  }
}

void validate_user(const std::string& user) {
  if (user.empty()) return;
  const auto parts = split(user, ':');
  const auto is_valid = [](std::string_view part) {
    return !part.empty() && part.size() <= kMaxName && printable(part) == part;
  };
  if (parts.size() > 2 || !std::ranges::all_of(parts, is_valid)) {
    fail_input(quote(user) + " is not a valid user: use NAME or UID, optionally with :GROUP");
  }
}

void validate_timeout(Timeout timeout) {
  if (timeout && timeout->count() <= 0) fail_input("a timeout must be longer than zero");
}

void validate_path(const std::string& path) {
  if (path.empty()) fail_input("the path is empty");
  if (has_nul(path)) fail_input("the path " + quote(path) + " holds a NUL byte");
  if (path.size() >= PATH_MAX) fail_input("the path " + quote(path) + " is longer than 4095 bytes");
}

std::string absolute_path(const std::string& cwd, const std::string& path) {
  validate_path(path);
  if (path.starts_with('/')) return path;
  std::string joined = cwd + (cwd.ends_with('/') ? "" : "/") + path;
  validate_path(joined);
  return joined;
}

CreateOptions validated(CreateOptions options) {
  if (options.image && options.from)
    fail_input("give an image or a snapshot to start from, not both");
  if (options.image) validate_reference("image", *options.image);
  if (options.from) validate_reference("snapshot", options.from->id_or_name);
  if (!options.name.empty()) validate_name("sandbox", options.name);
  if (options.cwd) options.cwd = normal_cwd(*options.cwd);
  if (!options.cwd && !options.from) options.cwd = "/workspace";
  validate_stored_env(options.env);
  validate_stored_env(options.host_env);
  validate_user(options.user);
  if (options.network) validate_policy(*options.network);
  if (options.host_ports) validate_host_ports(*options.host_ports);
  if (options.secrets) {
    validate_secrets(*options.secrets, options.env);
    validate_secrets(*options.secrets, options.host_env);
  }
  if (trusts_host_ca_everywhere()) options.trust_host_ca = true;
  validate_labels(options.labels);
  validate_limits(options.limits);
  if (options.idle && *options.idle < std::chrono::milliseconds(100))
    fail_input("an idle time must be 100ms or more");
  validate_timeout(options.timeout);
  return options;
}

void validate(const DiffOptions& options) {
  if (options.since) validate_reference("snapshot", options.since->id_or_name);
  validate_path(options.within);
  for (const std::string& path : options.paths) validate_path(path);
  if (!options.within.starts_with('/'))
    fail_input("`within` must be an absolute path, not " + quote(options.within));
}

void validate_policy(const NetworkPolicy& policy) {
  if (policy.allow.size() + policy.deny.size() > kMaxEntries)
    fail_input("a network policy can have at most 4096 entries");
  for (const std::string& entry : policy.allow) NetworkRule::parse(entry);
  for (const std::string& entry : policy.deny) NetworkRule::parse(entry);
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
  if (routes.size() > kMaxSecrets) fail_input("at most 32 temporary routes can be opened at once");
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
