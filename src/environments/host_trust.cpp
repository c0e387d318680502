#include "environments/host_trust.hpp"

#include "base/errors.hpp"
#include "base/net/certificates.hpp"
#include "base/net/trust_files.hpp"
#include "base/text/strings.hpp"

namespace sandfork::environments {
namespace {

/// `update-ca-certificates` makes this link, and also gives the file to Java's own store.
constexpr const char* kInstalledLink = "/etc/ssl/certs/sandfork-host.pem";
constexpr const char* kUninstall = R"sh(set -e
PATH=$PATH:/usr/sbin:/usr/bin
update-ca-certificates --fresh
set -- -alias debian:sandfork-host.pem -keystore /etc/ssl/certs/java/cacerts -storepass changeit
if keytool -list "$@" >/dev/null 2>&1; then keytool -delete "$@"; fi)sh";

std::string without_host_certificates(std::string bundle) {
  for (std::size_t at = 0; (at = bundle.find(kHostCertificatesBegin, at)) != std::string::npos;) {
    const std::size_t end = bundle.find(kHostCertificatesEnd, at);
    bundle.erase(at, end == std::string::npos ? end : end + kHostCertificatesEnd.size() - at);
  }
  return bundle;
}

void restore_bundle(const Files& files, const std::string& path) {
  std::string bundle;
  try {
    bundle = files.read(path);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::not_found) return;
    throw;
  }
  const std::string own = without_host_certificates(bundle);
  if (own != bundle) own.empty() ? files.remove(path) : files.write(path, own);
}

}  // namespace

void remove_host_certificates(const Sandbox& sandbox, const std::stop_token& stop) {
  const Files files = sandbox.files();
  for (const char* path : kCertificateBundles) restore_bundle(files, path);
  files.remove(kHostCertificatesFile);
  files.remove(kHostCertificatesSudoers);
  if (!files.exists(kInstalledLink)) return;
  const RunResult result = sandbox.run(kUninstall, {.cwd = "/", .user = "root", .stop = stop});
  if (!result.ok())
    fail(ErrorCode::step_failed, "cannot take the host's certificates out of the template: " +
                                     printable(trimmed(result.err)));
}

}  // namespace sandfork::environments
