// Finds the host's trusted certificates, as PEM text, and names where a sandbox keeps its copy.
#pragma once

#include <array>
#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/sys/fd.hpp"

namespace sandfork {

/// The paths at which distributions keep their bundle of certificates. Debian's comes first.
inline constexpr std::array kCertificateBundles{"/etc/ssl/certs/ca-certificates.crt",
                                                "/etc/pki/tls/certs/ca-bundle.crt",
                                                "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"};

/// The variables that name a bundle for OpenSSL, uv, Node.js, Python's requests, pip, curl and git.
inline constexpr std::array kCertificateVariables{"SSL_CERT_FILE",      "NODE_EXTRA_CA_CERTS",
                                                  "REQUESTS_CA_BUNDLE", "PIP_CERT",
                                                  "CURL_CA_BUNDLE",     "GIT_SSL_CAINFO"};

/// Returns the certificates in the text, each with Unix line ends. Anything else, such as a private
/// key, is left out.
std::set<std::string> certificates_in(std::string_view pem);

/// Returns the paths of the system's bundle and of the files that `kCertificateVariables` name.
std::vector<std::string> host_certificate_files();
std::string read_certificates(const std::vector<std::string>& files);
/// Returns the certificates of all `host_certificate_files`, and fails if there are none.
std::string host_certificates();

/// Returns a hash of each certificate in the text. The hash need not resist forgery, since a
/// sandbox could only deprive itself of a certificate.
std::vector<std::uint64_t> certificate_hashes(std::string_view pem);
/// Returns whether the PEM file has a certificate for each of these hashes.
bool has_certificates(Fd file, const std::vector<std::uint64_t>& hashes);

/// In a sandbox's bundle, the host's certificates lie between these two lines, so that they can be
/// taken out again. Programs that read PEM skip the lines.
inline constexpr std::string_view kHostCertificatesBegin = "# The host's certificates begin.\n";
inline constexpr std::string_view kHostCertificatesEnd = "# The host's certificates end.\n";

/// This copy keeps the host's certificates when `update-ca-certificates` rewrites the bundle.
inline constexpr const char* kHostCertificatesFile =
    "/usr/local/share/ca-certificates/sandfork-host.crt";
/// This sudoers file lets the variables that name the bundle pass through `sudo`.
inline constexpr const char* kHostCertificatesSudoers = "/etc/sudoers.d/sandfork-host-ca";

}  // namespace sandfork
