// The rules for arguments, which are the same on every provider. Each fails with `invalid_input`.
#pragma once

#include <string>
#include <string_view>

#include <sandfork/sandbox.hpp>

namespace sandfork {

inline constexpr const char* kTrustHostCaVariable = "SANDFORK_TRUST_HOST_CA";
bool trusts_host_ca_everywhere();

/// `kind` is for the message: "sandbox" or "snapshot".
void validate_name(std::string_view kind, const std::string& name);
bool is_valid_name(const std::string& name);
void validate_image_name(const std::string& name);
/// For a name that the user gives to an image. Only a registry can vouch for a digest.
void validate_tag(const std::string& name);
/// For an id or a name that is looked up.
void validate_reference(std::string_view kind, const std::string& reference);

void validate_command(const Command& command);
void validate_env(const Env& env);
/// For variables that go into a record, which holds only UTF-8.
void validate_stored_env(const Env& env);
void validate_user(const std::string& user);
void validate_timeout(Timeout timeout);
void validate_path(const std::string& path);

/// Joins a relative path to `cwd`. Leaves `..` and symlinks for the sandbox to resolve.
std::string absolute_path(const std::string& cwd, const std::string& path);

/// Checks all the options, and returns them with `cwd` in its normal form, and with what our own
/// variables ask for.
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

}  // namespace sandfork
