#pragma once

#include <string>
#include <vector>

#include "store/helper.hpp"
#include "store/records.hpp"
#include "store/stack.hpp"

namespace sandfork::images {

/// Writes an OCI layout into an empty folder, with a layer for each of the stack's. The same layer
/// gives the same blob, so a registry stores it once. Returns their digests, the lowest first. It
/// needs the outer namespace.
std::vector<std::string> write_layout(int dir, const store::ImageRecord& image,
                                      const store::Stack& stack, store::Reporter& reporter);

}  // namespace sandfork::images
