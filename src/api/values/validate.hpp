// Checks the API's arguments, in the same way for every provider. Each check fails with
// `invalid_input`.
#pragma once

#include <string>
#include <string_view>

#include <sandfork/sandbox.hpp>

namespace sandfork {

/// The prefix of a cached template's name. A provider must not accept such a name from a file.
inline constexpr std::string_view kTemplatePrefix = "template-";
/// The prefix of the snapshot that is kept when a step of a template fails.
inline constexpr std::string_view kFailurePrefix = "failed-";

inline constexpr const char* kTrustHostCaVariable = "SANDFORK_TRUST_HOST_CA";
bool trusts_host_ca_everywhere();

/// Checks a name. `kind` is "sandbox" or "snapshot", for the message.
void validate_name(std::string_view kind, const std::string& name);
bool is_valid_name(const std::string& name);
void validate_image_name(const std::string& name);
/// Checks a name that the user gives to an image. It refuses a digest, which only a registry sets.
void validate_tag(const std::string& name);
/// Checks an id or a name that is about to be looked up.
void validate_reference(std::string_view kind, const std::string& reference);

void validate_command(const Command& command);
void validate_env(const Env& env);
/// Checks variables that go into a record, which holds only UTF-8.
void validate_stored_env(const Env& env);
void validate_user(const std::string& user);
void validate_timeout(Timeout timeout);
void validate_path(const std::string& path);

/// Joins a relative path to `cwd`. Leaves `..` and symlinks for the sandbox to resolve.
std::string absolute_path(const std::string& cwd, const std::string& path);

/// Checks the options, and returns them with `cwd` normalised and `SANDFORK_TRUST_HOST_CA` applied.
CreateOptions validated(CreateOptions options);

/// Checks what `RunOptions` and `StartOptions` share, and returns them with `cwd` absolute.
template <class Options>
Options validated(const Command& command, Options options, const std::string& sandbox_cwd) {
  validate_command(command);
  validate_env(options.env);
  validate_user(options.user);
  validate_timeout(options.timeout);
  options.cwd = options.cwd.empty() ? sandbox_cwd : absolute_path(sandbox_cwd, options.cwd);
  return options;
}
void validate(const DiffOptions& options);

inline constexpr std::size_t kMaxSecrets = 32;

void validate_policy(const NetworkPolicy& policy);
void validate_port(std::uint16_t port);
void validate_host_ports(const std::vector<HostPort>& ports);
/// Checks secrets, and that they clash with no variable in `env`.
void validate_secrets(const std::vector<Secret>& secrets, const Env& env);

/// Returns the key trimmed for use in a header. An error names `subject`, and never shows the key.
std::string validated_key(const std::string& subject, std::string_view key);
/// Each of these overloads checks and trims every value with `validated_key`.
Env validated_headers(Env headers);
std::vector<Route> validated(std::vector<Route> routes);

}  // namespace sandfork
