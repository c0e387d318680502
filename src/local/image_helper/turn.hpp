#pragma once

#include <chrono>
#include <string>

#include "base/sys/files.hpp"
#include "base/sys/lock.hpp"
#include "local/common/store/helper.hpp"
#include "local/common/store/store.hpp"

namespace sandfork::images {

/// Locks a folder of the store. If that takes waiting, the client is told `notice`, once.
inline Lock await_turn(const store::Store& store, const std::string& folder,
                       const std::string& notice, store::Reporter& reporter) {
  for (bool told = false;; told = true) {
    // On every try, since the one before us may delete the folder.
    make_dirs(store.fd(), folder, {.mode = 0700});
    if (auto lock = Lock::try_acquire(store.fd(), folder)) return std::move(*lock);
    if (!told) reporter.step(notice);
    reporter.wait(-1, deadline_after(std::chrono::milliseconds(100)));
  }
}

}  // namespace sandfork::images
