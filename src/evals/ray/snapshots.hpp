// Snapshots that are the same on several machines. Their files go through an OCI registry, and the
// rest in a *shipment*: a text that can hold keys, since it has the sandbox's variables. Only the
// local provider can do this.
#pragma once

#include <string>

#include <sandfork/sandbox.hpp>

namespace sandfork::ray {

/// Such as `registry.example/team/snapshots`, with no tag.
void validate_repository(const std::string& repository);

/// Pushes the layers that the registry lacks, and returns the shipment.
std::string ship(const Provider& provider, const SnapshotRef& snapshot,
                 const std::string& repository, const TaskOptions& options = {});
/// The same, for a snapshot that is about to be deleted here.
std::string ship_away(const Provider& provider, const SnapshotRef& snapshot,
                      const std::string& repository, const TaskOptions& options = {});
/// What stays here is as from `adopt_for_now`.
std::string snapshot_and_ship(const Sandbox& sandbox, const std::string& repository,
                              const TaskOptions& options = {});

/// Makes it a snapshot of this provider, with the id that it has everywhere, unless it is one
/// already. Its files are fetched when they are first needed. It keeps its secrets and its network
/// policy, so the shipment must come from a machine that is trusted. `name` may be empty.
Snapshot adopt(const Provider& provider, const std::string& shipment, const std::string& name);
/// The same, but `collect_templates` may delete it.
Snapshot adopt_for_now(const Provider& provider, const std::string& shipment);

}  // namespace sandfork::ray
