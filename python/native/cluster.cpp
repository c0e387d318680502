// Snapshots that go through a registry, for `sandfork.ray`.
#include "bind.hpp"
#include "evals/ray/snapshots.hpp"
#include "sandbox_records.hpp"

namespace sandfork::python {

void bind_cluster(Binder& module) {
  module.add("ship_snapshot", &ray::ship, "self", "snapshot", "registry", "options");
  module.add("ship_sandbox", &ray::snapshot_and_ship, "self", "registry", "options");
  module.add("adopt_snapshot", &ray::adopt, "self", "shipment", "name");
  module.add("adopt_snapshot_for_now", &ray::adopt_for_now, "self", "shipment");
}

}  // namespace sandfork::python
