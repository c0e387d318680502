#pragma once

#include "runtime/id_range.hpp"

namespace sandfork::runtime {

/// Returns in a child that is root of a new outer namespace. The calling process, which must have
/// no other threads, maps the ids and exits: the child is then nobody's to wait for.
void continue_in_outer_namespace(const IdRange& range);

}  // namespace sandfork::runtime
