// The programs that work on a store for the library: the keeper and the image importer. They are
// programs because a process with threads cannot enter a user namespace.
#pragma once

#include <functional>

#include "base/channel.hpp"
#include "store/store.hpp"

namespace sandfork::store {

/// A helper starts with a channel to its client and the store's folder as these descriptors.
inline constexpr int kClientFd = 3;
inline constexpr int kStoreFd = 4;

/// A helper's `main`. Works in the store's folder, and reports what `work` throws to the client.
int run_helper(const std::function<void(Channel& client, const Store& store)>& work) noexcept;

}  // namespace sandfork::store
