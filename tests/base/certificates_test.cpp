// Tests that certificates are found wherever the pieces in which a bundle is read may end.
#include "base/net/certificates.hpp"

#include "base/sys/files.hpp"
#include "support/support.hpp"

namespace sandfork::test {
namespace {

TEST(Certificates, AreFoundAcrossTheEndOfAPiece) {
  const std::string certificate = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----";
  const auto hashes = certificate_hashes(certificate);
  const TempDir dir;
  for (std::size_t before = 0; before <= certificate.size(); ++before) {
    const std::string padding((std::size_t{16} << 10U) - before, '#');
    write_host_file(dir / "whole", padding + certificate);
    write_host_file(dir / "cut", padding + certificate.substr(0, certificate.size() - 1));
    EXPECT_TRUE(has_certificates(open_at(AT_FDCWD, dir / "whole"), hashes)) << before;
    EXPECT_FALSE(has_certificates(open_at(AT_FDCWD, dir / "cut"), hashes)) << before;
  }
}

}  // namespace
}  // namespace sandfork::test
