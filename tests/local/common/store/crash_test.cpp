// Kills sandfork's processes at each step of combining two snapshots, and checks what is left.
#include "support/crash.hpp"

#include "api/state.hpp"
#include "support/own_store.hpp"

namespace sandfork::test {
namespace {

TEST_F(OwnStore, CombiningSnapshotsLeavesNothingAfterACrashAtAnyStep) {
  const Sandbox sandbox = create();
  const Snapshot base = sandbox.snapshot();
  for (const char* path : {"inside", "/outside", "/editor"}) sandbox.files().write(path, "new");
  const Snapshot source = sandbox.snapshot();
  sandbox.destroy();
  provider.collect_garbage();
  const std::size_t layers = listing("layers").size();
  int step = 0;
  // The last round runs to its end, and its process exits without deleting the new snapshot.
  for (bool crashed = true; crashed && !HasFailure(); ++step) {
    SCOPED_TRACE("step " + std::to_string(step));
    crashed = crash_at_step(step, step % 2 == 0 ? Victims::the_one : Victims::all, [&] {
      begin_counting();
      Internals::driver_of(provider).combine_snapshots(base.id, source.id, {"/workspace"}, {});
    });
    EXPECT_THAT(provider.check(), IsEmpty());
    EXPECT_TRUE(eventually([&] {
      provider.collect_garbage();
      return listing("snapshots").size() == 2 && listing("layers").size() == layers &&
             listing("drafts").empty();
    }));
  }
  EXPECT_GT(step, 10);
}

}  // namespace
}  // namespace sandfork::test
