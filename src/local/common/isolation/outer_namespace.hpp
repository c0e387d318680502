#pragma once

#include <functional>

#include "local/common/isolation/id_range.hpp"

namespace sandfork::isolation {

/// Returns in a child that is root of a new outer namespace. The calling process, which must have
/// no other threads, maps the ids and exits: the child is then nobody's to wait for.
void continue_in_outer_namespace(const IdRange& range);

/// Runs `action` in a child that is root of one, with the other new `namespaces` that are named,
/// and throws what it threw. The child dies with the caller, which must have no other threads.
void run_in_outer_namespace(const IdRange& range, const std::function<void()>& action,
                            unsigned long namespaces = 0);

}  // namespace sandfork::isolation
