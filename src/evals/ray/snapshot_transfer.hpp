// Moves snapshots between machines. Their files go through an OCI registry, and the rest in a
// descriptor: a text that can hold API keys, since it has the sandbox's variables. Only the local
// provider can do this.
#pragma once

#include <chrono>
#include <string>

#include <sandfork/error.hpp>
#include <sandfork/sandbox.hpp>
#include <sandfork/storage.hpp>

#include "base/wait.hpp"

namespace sandfork::ray {

/// Accepts a name such as `registry.example/team/snapshots`, with no tag.
void validate_repository(const std::string& repository);

/// Pushes the layers that the registry lacks, and returns the snapshot's descriptor.
std::string push_snapshot(const Provider& provider, const SnapshotRef& snapshot,
                          const std::string& repository, const TaskOptions& options = {});
/// Also retries after a short outage. `stays` is false for a snapshot that is about to be deleted.
std::string push_with_retries(const Provider& provider, const SnapshotRef& snapshot,
                              const std::string& repository, bool stays, Backoff& backoff,
                              const TaskOptions& options);
/// Returns pauses that add up to about half a minute.
inline Backoff backoff_for_registry() {
  return {4, std::chrono::seconds(2), std::chrono::seconds(16)};
}
/// Snapshots the sandbox and pushes the snapshot. `collect_templates` may delete the local copy.
std::string snapshot_and_push(const Sandbox& sandbox, const std::string& repository,
                              const TaskOptions& options = {});

/// Adds the described snapshot to this provider under its original id, unless it is there already.
/// Its files are fetched when they are first needed. It keeps its secrets and its network policy,
/// so the descriptor must come from a trusted machine. `name` may be empty.
Snapshot adopt(const Provider& provider, const std::string& descriptor, const std::string& name);
/// Adopts a snapshot that `collect_templates` may delete.
Snapshot adopt_as_cache(const Provider& provider, const std::string& descriptor);

}  // namespace sandfork::ray
