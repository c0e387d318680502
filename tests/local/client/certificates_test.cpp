// Tests that a restore with `trust_host_ca` adds whichever of the host's certificates are missing.
#include "base/net/certificates.hpp"

#include <thread>

#include "base/sys/process.hpp"
#include "support/own_store.hpp"

namespace sandfork::test {
namespace {

class HostCertificates : public OwnStore {
 protected:
  void SetUp() override {
    OwnStore::SetUp();
    write_host_file(company, pem("AAAA"));
    std::this_thread::sleep_for(25ms);        // A file that has only just changed is not cached.
    ::setenv(kVariable, company.c_str(), 1);  // NOLINT(concurrency-mt-unsafe)
  }

  void TearDown() override {
    // NOLINTNEXTLINE(concurrency-mt-unsafe)
    before_ ? ::setenv(kVariable, before_->c_str(), 1) : ::unsetenv(kVariable);
    OwnStore::TearDown();
  }

  static std::string pem(const std::string& body) {
    return "-----BEGIN CERTIFICATE-----\n" + body + "\n-----END CERTIFICATE-----\n";
  }

  Sandbox restore(const Sandbox& source) const {
    return create({.from = source.snapshot(), .trust_host_ca = true});
  }

  static bool trusts_host(const Sandbox& sandbox, const char* bundle = kCertificateBundles[0]) {
    return std::ranges::includes(certificates_in(sandbox.files().read(bundle)),
                                 certificates_in(host_certificates()));
  }

  fs::path company = scratch / "company.pem";

 private:
  static constexpr const char* kVariable = "NODE_EXTRA_CA_CERTS";
  std::optional<std::string> before_ = environment_variable(kVariable);
};

TEST_F(HostCertificates, ASnapshotThatHasThemIsLeftAsItIs) {
  const Sandbox restored = restore(create({.trust_host_ca = true}));
  EXPECT_TRUE(trusts_host(restored));
  EXPECT_THAT(restored.diff(), IsEmpty());
}

TEST_F(HostCertificates, OneThatTheHostHasChangedIsAdded) {
  const Sandbox source = create({.trust_host_ca = true});
  const auto time = fs::last_write_time(company);
  for (const auto& [body, wait] : {std::pair{"BBBB", 25ms}, {"CCCC", 0ms}, {"DDDD", 0ms}}) {
    write_host_file(company, pem(body));
    fs::last_write_time(company, time);
    std::this_thread::sleep_for(wait);
    const Sandbox restored = restore(source);
    EXPECT_TRUE(trusts_host(restored));
    EXPECT_THAT(restored.files().read(kHostCertificatesFile), HasSubstr(pem(body)));
  }
}

TEST_F(HostCertificates, ACacheThatCannotBeUsedCostsOnlyTime) {
  create({.trust_host_ca = true});
  const fs::path cache = home / "certificates-1";
  fs::resize_file(cache, fs::file_size(cache) / 2);
  EXPECT_TRUE(trusts_host(create({.trust_host_ca = true})));
  fs::remove(cache);
  fs::create_directory(cache);
  EXPECT_TRUE(trusts_host(create({.trust_host_ca = true})));
}

TEST_F(HostCertificates, TheyComeBackAfterTheSandboxHasChangedItsBundles) {
  const char* bundle = kCertificateBundles[0];
  const auto swap_one = [&](const Files& files) {
    std::string text = files.read(bundle);
    files.write(bundle, text.replace(text.find(pem("AAAA")), pem("AAAA").size(), pem("CCCC")));
  };
  for (const auto& change : std::vector<std::function<void(const Files&)>>{
           swap_one, [&](const Files& files) { files.write(bundle, pem("CCCC")); },
           [&](const Files& files) { files.remove(bundle); }}) {
    const Sandbox source = create({.trust_host_ca = true});
    change(source.files());
    EXPECT_TRUE(trusts_host(restore(source)));
  }

  const Sandbox source = create({.trust_host_ca = true});
  source.files().write(kCertificateBundles[1], pem("CCCC"));
  EXPECT_TRUE(trusts_host(restore(source), kCertificateBundles[1]));
}

TEST_F(HostCertificates, SudoKeepsTheVariablesOnceItIsInstalled) {
  const Sandbox source = create({.trust_host_ca = true});
  source.files().mkdir("/etc/sudoers.d");
  EXPECT_THAT(restore(source).files().read(kHostCertificatesSudoers), HasSubstr("SSL_CERT_FILE"));
}

}  // namespace
}  // namespace sandfork::test
