// Variables of a sandbox whose values come from this process's own, and those that must not be
// shown.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <sandfork/sandbox.hpp>

namespace sandfork {

/// A variable of this process. Unlike with `environment_variable`, an empty one counts as set.
std::optional<std::string> host_variable(const std::string& name);

/// Replaces each `${VAR}` with this process's variable, `${VAR:-DEFAULT}` with that or the default,
/// and `$${` with `${`. Fails with `invalid_input` if a variable is not set or the text is
/// malformed.
std::string expand_variables(const std::string& text);
/// The same, but returns nothing if a variable is not set.
std::optional<std::string> try_expand_variables(const std::string& text);
/// The names of the variables that expanding the text reads. Fails if the text is malformed.
std::vector<std::string> variables_in(const std::string& text);

/// Returns `env` with each variable of `host_env` that it lacks, expanded.
Env with_host_values(Env env, const Env& host_env);

/// Adds those of these variables that `options` names neither as a variable nor as a secret.
void add_default_env(CreateOptions& options, const Env& env, const Env& host_env);

/// The names of the variables that a sandbox was given, and whose values may thus be secrets.
std::vector<std::string> given_variables(const Env& env, const Env& image_env);
/// Tells the user that such variables have been left out.
std::string notice_of_left_out(const std::vector<std::string>& names);

}  // namespace sandfork
