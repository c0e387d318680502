// The variables in the settings of a record: those that commands get, and those that may leave the
// store.
#include <utility>

#include "api/records/records.hpp"
#include "api/values/variables.hpp"
#include "base/net/certificates.hpp"
#include "base/text/strings.hpp"

namespace sandfork::records {

Env Settings::all_image_env() const {
  Env all = image_env;
  if (!trusts_host_ca) return all;
  for (const char* name : kCertificateVariables) all[name] = kCertificateBundles[0];
  return all;
}

Env Settings::all_env() const {
  if (!trusts_host_ca) return env;
  Env all = all_image_env();
  for (const std::string& name : given_variables(env, image_env)) all[name] = env.at(name);
  return all;
}

std::string withhold_variables(Settings& settings, bool with_env) {
  std::vector<std::string> from_host;
  for (const auto& [name, text] : std::exchange(settings.host_env, {})) from_host.push_back(name);
  const std::vector<std::string> given =
      with_env ? std::vector<std::string>() : given_variables(settings.env, settings.image_env);
  if (!with_env) settings.env = settings.image_env;
  for (const auto* names : {&std::as_const(from_host), &given}) {
    for (const std::string& name : *names) settings.host_env[name] = "";
  }
  std::vector<std::string> notices;
  if (!given.empty()) notices.push_back(notice_of_left_out(given));
  if (!from_host.empty())
    notices.push_back("these variables came from the host's, and are always left out: " +
                      printable(join(from_host, ", ")));
  return join(notices, "; ");
}

}  // namespace sandfork::records
