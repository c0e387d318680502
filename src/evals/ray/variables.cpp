#include "evals/ray/variables.hpp"

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <set>

#include "agents/core/definition.hpp"
#include "api/values/validate.hpp"
#include "api/values/variables.hpp"
#include "base/errors.hpp"
#include "evals/checks/judge.hpp"
#include "evals/ray/project_files.hpp"

namespace sandfork::ray {
namespace {

/// `value` is a text, or a table of texts.
void add_mentions(const Json& value, std::set<std::string>& names) {
  std::vector<std::string> texts{value.text()};
  for (const auto& [key, member] : value.members()) texts.push_back(member.text());
  for (const std::string& text : texts) {
    // A malformed text has been reported already, if the run expands it.
    best_effort([&] { std::ranges::copy(variables_in(text), std::inserter(names, names.end())); });
  }
}

/// A login that is saved in a file travels in its variable, since the node lacks that file.
void add_logins(const std::vector<agents::Login>& logins, std::set<std::string>& names,
                Variables& variables) {
  for (const agents::Login& login : logins) {
    names.insert(login.base_url_variable);
    if (!login.read_saved) {
      names.insert(login.variable);
      continue;
    }
    // A file that cannot be read has been reported already, if the run needs it.
    std::string key;
    best_effort([&] { key = login.key(); });
    variables.emplace_back(login.variable, key);
  }
}

}  // namespace

Variables variables_for(const std::filesystem::path& project, const evals::Plan::Pairing& pairing) {
  const Experiment& experiment = pairing.candidate->experiment;
  std::set<std::string> names{kTrustHostCaVariable};
  // Under any other key, `${VAR}` is for the sandbox's shell.
  const std::set<std::string> expanded{"env", "headers", "api_key", "api_base", "base_url", "url"};
  for (const std::filesystem::path& file : settings_files(project, pairing)) {
    visit_settings(file, [&](const std::string& key, const Json& value) {
      if (expanded.contains(key)) add_mentions(value, names);
    });
  }
  for (const Secret& secret : pairing.eval->environment_for(experiment).secrets)
    names.insert(secret.variable);
  const auto add = [&](const ModelApi& api) {
    if (api.key.empty()) names.insert(api.key_variable);
    // That variable also says which URL the key belongs to.
    if (api.key.empty() || api.base_url.empty()) names.insert(api.base_url_variable);
  };
  const agents::Definition& agent = agents::Definition::of(experiment.agent);
  Variables variables;
  if (agent.api && experiment.model.script.empty() && experiment.model.replay.empty()) {
    add(*agent.api);
    if (agent.api->key.empty()) add_logins(agent.logins, names, variables);
  }
  if (experiment.judge && experiment.judge->script.empty()) add(evals::api_of(*experiment.judge));
  names.erase("");

  for (const std::string& name : names) variables.emplace_back(name, host_variable(name));
  return variables;
}

Variables exchange_variables(const Variables& variables) {
  Variables before;
  for (const auto& [name, value] : variables) {
    before.emplace_back(name, host_variable(name));
    value ? ::setenv(name.c_str(), value->c_str(), 1) : ::unsetenv(name.c_str());
  }
  return before;
}

}  // namespace sandfork::ray
