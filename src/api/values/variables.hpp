// Expands `${VAR}` from this process's environment, and finds the variables that may hold secrets.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <sandfork/sandbox.hpp>

namespace sandfork {

/// Reads a variable of this process. Unlike `environment_variable`, it counts an empty one as set.
std::optional<std::string> host_variable(const std::string& name);

/// Replaces each `${VAR}` with this process's variable, `${VAR:-DEFAULT}` with that or the default,
/// and `$${` with `${`. Fails with `invalid_input` if a variable is not set or the text is
/// malformed.
std::string expand_variables(const std::string& text);
/// Expands like `expand_variables`, but returns nothing if a variable is not set.
std::optional<std::string> try_expand_variables(const std::string& text);
/// Returns the names of the variables that the text refers to. Fails if the text is malformed.
std::vector<std::string> variables_in(const std::string& text);

/// Returns `env` with each variable of `host_env` that it lacks, expanded.
Env with_host_values(Env env, const Env& host_env);

/// Adds each variable of `env` and `host_env` that `options` sets neither itself nor as a secret.
void add_default_env(CreateOptions& options, const Env& env, const Env& host_env);

/// Returns the names of the variables that differ from the image's, and so may hold secrets.
std::vector<std::string> given_variables(const Env& env, const Env& image_env);
/// Returns the notice that those variables were left out of an export.
std::string notice_of_left_out(const std::vector<std::string>& names);

}  // namespace sandfork
