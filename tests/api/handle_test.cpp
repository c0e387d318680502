// The handles, over a provider that implements only what it must.
#include <atomic>
#include <latch>
#include <thread>

#include "api/state.hpp"
#include "support/support.hpp"

namespace sandfork::test {
namespace {

class BareSandbox final : public SandboxDriver {
 public:
  explicit BareSandbox(int& destroyed) : destroyed_(&destroyed) {}

  std::string id() const override { return "bare-1"; }
  std::string cwd() const override { return "/"; }
  SandboxInfo info() override { return {}; }
  Exit run(const Command&, const RunOptions&) override { return {}; }
  FilesDriver& files() override { throw Error(unavailable, "try again"); }
  void destroy() override { ++*destroyed_; }

 private:
  int* destroyed_;
};

struct BareProvider final : ProviderDriver {
  std::string name() const override { return "bare"; }
  Capabilities capabilities() const override { return {}; }
  std::unique_ptr<SandboxDriver> create(const CreateOptions&) override {
    std::this_thread::sleep_for(5ms);
    return std::make_unique<BareSandbox>(destroyed);
  }

  int destroyed = 0;
};

TEST(Handle, NeedsAProvider) { EXPECT_FAILS(invalid_input, "provider", create_sandbox({})); }

TEST(Handle, WhatADriverLeavesOutIsUnsupported) {
  const Sandbox sandbox = create_sandbox({.provider = Provider(std::make_shared<BareProvider>())});
  EXPECT_FALSE(sandbox.capabilities().supports(Capability::snapshot));
  EXPECT_FAILS(unsupported, "snapshots", sandbox.snapshot());
  EXPECT_FAILS(unsupported, "background", sandbox.processes().start("true"));
}

TEST(Handle, ASandboxThatComesTooLateIsDestroyedEvenIfDetached) {
  const auto driver = std::make_shared<BareProvider>();
  EXPECT_FAILS(timeout, "4 ms",
               create_sandbox({.provider = Provider(driver), .detached = true, .timeout = 4ms}));
  EXPECT_EQ(driver->destroyed, 1);
}

TEST(SharedCall, ConcurrentCallersShareOneRunAndItsFailure) {
  SharedCall call;
  std::atomic<int> runs = 0;
  std::latch inside(1);
  std::atomic<bool> second_is_calling = false;
  const auto action = [&] {
    if (++runs == 1) inside.count_down();
    EXPECT_TRUE(eventually([&] { return second_is_calling.load(); }));
    std::this_thread::sleep_for(300ms);
    throw Error(unavailable, "shared");
  };
  const std::jthread first([&] { EXPECT_FAILS(unavailable, "shared", call.run(action)); });
  inside.wait();
  second_is_calling = true;
  EXPECT_FAILS(unavailable, "shared", call.run(action));
  EXPECT_EQ(runs, 1);
}

}  // namespace
}  // namespace sandfork::test
