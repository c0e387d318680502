// Lists the providers, and makes one by its name.
#include <sandfork/local.hpp>
#include <sandfork/providers.hpp>

#include "base/errors.hpp"
#include "base/text/strings.hpp"
#include "remote/core/remote_provider.hpp"
#include "remote/docker/docker.hpp"
#include "remote/hosted/hosted.hpp"
#include "remote/provider_list/declarations.hpp"

namespace sandfork {

std::vector<const remote::Declaration*> remote::declarations() {
  return {&docker::declaration(), &e2b(), &daytona(), &vercel(), &upstash(), &box(), &railway()};
}

const remote::Declaration& remote::declaration_of(const std::string& name) {
  for (const Declaration* declaration : declarations()) {
    if (declaration->name == name) return *declaration;
  }
  fail_input("there is no provider " + quote(name) + "; use one of " +
             join(provider_names(), ", "));
}

std::vector<std::vector<std::string>> remote::capability_table() {
  std::vector<std::vector<std::string>> rows{provider_names()};
  rows[0].insert(rows[0].begin(), "");
  // The local provider has every capability.
  for (const auto& [capability, unused] : local().capabilities()) {
    std::vector<std::string>& row = rows.emplace_back(1, std::string(to_string(capability)));
    for (const std::string& name : provider_names()) {
      const CapabilityMode mode = make_provider(name).capabilities().mode(capability);
      const bool is_plain =
          mode == CapabilityMode::full || mode == CapabilityMode::separate_streams;
      row.emplace_back(mode == CapabilityMode::none ? "-" : to_string(mode));
      if (is_plain) row.back() = "yes";
    }
  }
  return rows;
}

std::vector<std::string> provider_names() {
  std::vector<std::string> names{"local"};
  for (const remote::Declaration* each : remote::declarations()) names.push_back(each->name);
  return names;
}

Provider make_provider(const std::string& name, const ProviderOptions& options) {
  if (name == "local") return local({options.home});
  if (name == "docker") return docker::make_provider(options);
  return Provider(std::make_shared<remote::RemoteProvider>(remote::declaration_of(name), options));
}

}  // namespace sandfork
