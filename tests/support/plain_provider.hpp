// A provider for testing the fallbacks that remote providers need.
#pragma once

#include <sandfork/driver.hpp>
#include <sandfork/local.hpp>

#include "api/state.hpp"

namespace sandfork::test {

/// The local provider without its ways to compare and combine snapshots, as the other providers
/// are.
inline Provider plain_provider() {
  class Plain final : public ProviderDriver {
   public:
    std::string name() const override { return "plain"; }
    Capabilities capabilities() const override { return inner().capabilities(); }
    std::unique_ptr<SandboxDriver> create(const CreateOptions& options) override {
      return inner().create(options);
    }
    bool delete_snapshot(const std::string& id) override { return inner().delete_snapshot(id); }

   private:
    ProviderDriver& inner() const { return Internals::driver_of(local_); }

    Provider local_ = local();
  };
  return Provider(std::make_shared<Plain>());
}

}  // namespace sandfork::test
