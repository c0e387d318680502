#include "contract/contract.hpp"

#include "base/ids.hpp"

namespace sandfork::test {

void Contract::TearDown() {
  for (const SandboxInfo& info : ours()) provider.destroy(info.id);
  for (const Snapshot& snapshot : snapshots_) provider.delete_snapshot(snapshot);
}

Sandbox Contract::create(CreateOptions options) const {
  options.provider = provider;
  options.labels.insert(label_.begin(), label_.end());
  if (!options.from) options.network = NetworkPolicy{NetworkMode::deny_all};
  return create_sandbox(options);
}

Snapshot Contract::snapshot_of(const Sandbox& sandbox, const SnapshotOptions& options) {
  return snapshots_.emplace_back(sandbox.snapshot(options));
}

std::string Contract::unique_name() { return random_id("test") + ".name"; }

}  // namespace sandfork::test
