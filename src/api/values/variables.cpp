#include "api/values/variables.hpp"

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <set>

#include "api/values/validate.hpp"
#include "base/errors.hpp"
#include "base/text/strings.hpp"

namespace sandfork {
namespace {

struct VariableReference {
  std::string name;
  std::optional<std::string> default_value;

  std::optional<std::string> value() const {
    const auto ours = host_variable(name);
    return ours ? ours : default_value;
  }
};

std::string substitute(const std::string& text,
                       const std::function<std::string(const VariableReference&)>& value_of) {
  std::string result;
  std::size_t done = 0;
  for (std::size_t at = 0; (at = text.find("${", done)) != std::string::npos;) {
    result.append(text, done, at - done);
    if (at > done && text[at - 1] == '$') {
      result += '{';
      done = at + 2;
      continue;
    }
    const std::size_t end = text.find('}', at);
    const std::string inner = text.substr(at + 2, end - at - 2);
    const std::size_t mark = inner.find(":-");
    VariableReference reference{inner.substr(0, mark), std::nullopt};
    if (mark != std::string::npos) reference.default_value = inner.substr(mark + 2);
    if (end == std::string::npos || reference.name.empty() || !is_alphanumeric(reference.name, "_"))
      fail_input("write a variable of the host as ${NAME}, and a plain '${' as '$${'");
    result += value_of(reference);
    done = end + 1;
  }
  return result.append(text, done);
}

}  // namespace

std::optional<std::string> host_variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value == nullptr ? std::nullopt : std::optional<std::string>(value);
}

std::string expand_variables(const std::string& text) {
  return substitute(text, [](const VariableReference& reference) {
    auto value = reference.value();
    if (!value) fail_input("the variable " + reference.name + " is not set");
    return std::move(*value);
  });
}

std::optional<std::string> try_expand_variables(const std::string& text) {
  bool is_whole = true;
  std::string result = substitute(text, [&](const VariableReference& reference) {
    const auto value = reference.value();
    if (!value) is_whole = false;
    return value.value_or("");
  });
  return is_whole ? std::optional(std::move(result)) : std::nullopt;
}

std::vector<std::string> variables_in(const std::string& text) {
  std::vector<std::string> names;
  substitute(
      text, [&](const VariableReference& reference) { return names.emplace_back(reference.name); });
  return names;
}

Env with_host_values(Env env, const Env& host_env) {
  for (const auto& variable : host_env) {
    const std::string& name = variable.first;
    if (env.contains(name)) continue;
    env[name] = trying_to("give the sandbox its variable " + quote(name) + " from the host",
                          [&] { return expand_variables(variable.second); });
    validate_stored_env({{name, env[name]}});
  }
  return env;
}

void add_default_env(CreateOptions& options, const Env& env, const Env& host_env) {
  std::set<std::string> taken;
  for (const Env* given : {&options.env, &options.host_env}) {
    for (const auto& [name, value] : *given) taken.insert(name);
  }
  for (const Secret& secret : options.secrets.value_or(std::vector<Secret>()))
    taken.insert(secret.variable);
  const auto is_free = [&](const auto& variable) { return !taken.contains(variable.first); };
  std::ranges::copy_if(env, std::inserter(options.env, options.env.end()), is_free);
  std::ranges::copy_if(host_env, std::inserter(options.host_env, options.host_env.end()), is_free);
}

std::vector<std::string> given_variables(const Env& env, const Env& image_env) {
  std::vector<std::string> names;
  for (const auto& [name, value] : env) {
    const auto of_image = image_env.find(name);
    if (of_image == image_env.end() || of_image->second != value) names.push_back(name);
  }
  return names;
}

std::string notice_of_left_out(const std::vector<std::string>& names) {
  return "these variables are left out, since they may be secrets: " +
         printable(join(names, ", ")) + "; --with-env includes them";
}

}  // namespace sandfork
