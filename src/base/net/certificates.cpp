#include "base/net/certificates.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "base/sys/process.hpp"
#include "base/text/strings.hpp"

namespace sandfork {

std::set<std::string> certificates_in(std::string_view pem) {
  constexpr std::string_view kBegin = "-----BEGIN CERTIFICATE-----";
  constexpr std::string_view kEnd = "-----END CERTIFICATE-----";
  std::set<std::string> found;
  for (std::size_t at = 0; (at = pem.find(kBegin, at)) != std::string_view::npos;) {
    const std::size_t end = pem.find("-----", at + kBegin.size());
    if (end == std::string_view::npos) break;
    if (pem.substr(end).starts_with(kEnd))
      found.insert(replace_all(std::string(pem.substr(at, end - at)).append(kEnd), "\r", "") +
                   "\n");
    at = end;
  }
  return found;
}

std::vector<std::string> host_certificate_files() {
  std::vector<std::string> files;
  const auto is_readable = [](const char* path) { return ::access(path, R_OK) == 0; };
  if (const auto* bundle = std::ranges::find_if(kCertificateBundles, is_readable);
      bundle != kCertificateBundles.end()) {
    files.emplace_back(*bundle);
  }
  for (const char* variable : kCertificateVariables) {
    const auto path = environment_variable(variable);
    if (!path || std::ranges::count(files, *path) > 0) continue;
    if (!is_readable(path->c_str())) fail_errno(std::string("read ") + variable + "'s file", *path);
    if (std::filesystem::is_directory(*path)) continue;  // Python's requests accepts a folder.
    if (certificates_in(read_or_empty(*path)).empty()) {
      fail_input(std::string(variable) + "'s file " + quote(*path) +
                 " holds no PEM certificate; correct the variable, or unset it");
    }
    files.push_back(std::filesystem::absolute(*path));
  }
  return files;
}

std::string read_certificates(const std::vector<std::string>& files) {
  std::set<std::string> all;
  for (const std::string& file : files) all.merge(certificates_in(read_or_empty(file)));
  return join(std::vector(all.begin(), all.end()), "");
}

std::string host_certificates() {
  std::string certificates = read_certificates(host_certificate_files());
  if (certificates.empty())
    fail(ErrorCode::not_found, "this machine has no certificates to pass on; set SSL_CERT_FILE");
  return certificates;
}

}  // namespace sandfork
