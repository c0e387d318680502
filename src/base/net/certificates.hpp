// Trusted certificates, as PEM text.
#pragma once

#include <array>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace sandfork {

/// Where distributions keep theirs. Debian's comes first.
inline constexpr std::array kCertificateBundles{"/etc/ssl/certs/ca-certificates.crt",
                                                "/etc/pki/tls/certs/ca-bundle.crt",
                                                "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"};

/// What OpenSSL, uv, Node.js, Python's requests, pip, curl and git read the name of a bundle from.
inline constexpr std::array kCertificateVariables{"SSL_CERT_FILE",      "NODE_EXTRA_CA_CERTS",
                                                  "REQUESTS_CA_BUNDLE", "PIP_CERT",
                                                  "CURL_CA_BUNDLE",     "GIT_SSL_CAINFO"};

/// The certificates in the text, each with Unix line ends. Anything else, such as a private key, is
/// left out.
std::set<std::string> certificates_in(std::string_view pem);

/// The system's bundle, and the files that our variables name.
std::vector<std::string> host_certificate_files();
std::string read_certificates(const std::vector<std::string>& files);
/// All of those. Fails if there are none.
std::string host_certificates();

}  // namespace sandfork
