// The socket between the guest and those who bring it exchanges. It has an abstract name, so no
// snapshot holds it; and so each side checks who the other is.
#pragma once

#include <sys/types.h>

#include "base/sys/fd.hpp"

namespace sandfork::guest {

/// Returns no descriptor if another guest listens.
Fd open_door();
/// The next caller who is root or `login`. None if nobody is waiting.
Fd admit(const Fd& door, uid_t login);
/// Returns no descriptor if nobody listens.
Fd knock();

}  // namespace sandfork::guest
