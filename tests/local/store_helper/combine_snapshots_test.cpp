// How the store combines snapshots. tests/evals/attempt/copy_agent_paths_test.cpp checks the files.
#include "api/state.hpp"
#include "support/own_store.hpp"

namespace sandfork::test {
namespace {

class CombineSnapshots : public OwnStore {
 protected:
  Snapshot combine(const Snapshot& base, const Snapshot& source) const {
    return Internals::driver_of(provider)
        .combine_snapshots(base.id, source.id, {"/workspace"}, {})
        .value_or(Snapshot{});
  }

  /// Returns a snapshot with that many numbered files inside and outside the workspace.
  Snapshot with_files(const Snapshot& base, int inside, int outside) const {
    const Sandbox sandbox = create({.from = base});
    for (int i = 0; i < inside; ++i) sandbox.files().write(std::to_string(i), std::to_string(i));
    for (int i = 0; i < outside; ++i) sandbox.files().write("/" + std::to_string(i), "");
    return sandbox.snapshot();
  }
};

TEST_F(CombineSnapshots, CopiesOnlyTheSmallerOfTheTwoSides) {
  const Snapshot base = create().snapshot();
  for (const bool is_inside : {true, false}) {
    const Snapshot source = with_files(base, is_inside ? 200 : 1, is_inside ? 1 : 200);
    const Snapshot result = combine(base, source);
    const fs::path layer = layer_of("snapshots/" + result.id);
    EXPECT_EQ(fs::read_symlink(layer / "base"),
              layer_of("snapshots/" + (is_inside ? source : base).id).filename());
    EXPECT_EQ(provider.diff(result).size(), is_inside ? 200U : 1U);
    provider.delete_snapshot(source);
    EXPECT_EQ(create({.from = result}).files().read("0"), "0");
    EXPECT_THAT(provider.check(), IsEmpty());
    EXPECT_EQ(provider.list_snapshots().size(), 1U);
    provider.delete_snapshot(result);
  }
}

TEST_F(CombineSnapshots, WorksOnSnapshotsThatShareNoLayer) {
  const Snapshot base = create({.env = {{"OF", "base"}}}).snapshot();
  provider.export_snapshot(with_files(base, 2, 2), scratch / "file");
  const Snapshot result = combine(base, provider.import_snapshot(scratch / "file"));
  const Sandbox sandbox = create({.from = result});
  EXPECT_EQ(sandbox.files().read("1"), "1");
  EXPECT_EQ(provider.diff(result).size(), 2U);
  EXPECT_EQ(sandbox.info().env.at("OF"), "base");
  provider.delete_snapshot(result);
}

TEST_F(CombineSnapshots, TakesDirectoriesOfAnyDepth) {
  const Snapshot base = create().snapshot();
  const Sandbox deep = create({.from = base});
  std::string nest;
  for (int i = 0; i < 1100; ++i) nest += "/d";
  deep.files().write("/workspace" + nest + "/file", "kept");
  deep.files().mkdir(nest);
  const Snapshot result = combine(base, deep.snapshot());
  const Sandbox sandbox = create({.from = result});
  EXPECT_EQ(sandbox.files().read("/workspace" + nest + "/file"), "kept");
  EXPECT_FALSE(sandbox.files().exists("/d"));
  provider.delete_snapshot(result);
}

}  // namespace
}  // namespace sandfork::test
