// Moving a snapshot between stores through a registry. Unlike a push, it packs a layer only once,
// and keeps its digest from store to store.
#pragma once

#include <string>

#include "local/common/store/helper.hpp"
#include "local/common/store/shipments.hpp"
#include "local/image_helper/protocol.hpp"

namespace sandfork::images {

store::Shipment ship(const store::Store& store, const Ship& request, store::Reporter& reporter);

/// Gives an adopted snapshot its files. However many ask at once, a layer is downloaded once.
/// It may continue in the outer namespace.
void fetch(const store::Store& store, const std::string& id, store::Reporter& reporter);

}  // namespace sandfork::images
