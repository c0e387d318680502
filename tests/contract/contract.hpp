// The fixture for what users may rely on, whichever provider they choose. A provider runs all the
// tests with `INSTANTIATE_TEST_SUITE_P(Name, Contract, testing::Values(make_provider))`. They use
// the default image, and share the provider with whatever else is on it.
#pragma once

#include <vector>

#include "support/support.hpp"

namespace sandfork::test {

class Contract : public testing::TestWithParam<Provider (*)()> {
 protected:
  void TearDown() override;

  /// Creates a sandbox with this test's label, so that it is destroyed even if it is detached.
  Sandbox create(CreateOptions options = {}) const;
  std::vector<SandboxInfo> ours() const { return provider.list(label_); }
  /// Takes a snapshot that is deleted when the test ends.
  Snapshot snapshot_of(const Sandbox& sandbox, const SnapshotOptions& options = {});
  void delete_later(const Snapshot& snapshot) { snapshots_.push_back(snapshot); }
  static std::string unique_name();
  bool has(Capability capability) const { return provider.capabilities().supports(capability); }
  bool has(Capability capability, CapabilityMode mode) const {
    return provider.capabilities().mode(capability) == mode;
  }
  /// Starts the command with stdin open, and returns once it has printed something.
  static Process start_until_ready(const Sandbox& sandbox, const Command& command);

  Provider provider = GetParam()();

 private:
  Labels label_{{"contract", unique_name()}};
  std::vector<Snapshot> snapshots_;
};

#define NEEDS(capability)           \
  if (!has(Capability::capability)) \
  GTEST_SKIP() << provider.name() << " does not support " #capability

#define NEEDS_MODE(capability, mode)                      \
  if (!has(Capability::capability, CapabilityMode::mode)) \
  GTEST_SKIP() << provider.name() << " does not support " #capability " in the mode " #mode

}  // namespace sandfork::test
