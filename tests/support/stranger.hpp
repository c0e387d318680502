// Lets a test act as another user of the machine.
#pragma once

#include <unistd.h>

#include <string>

#include "support/support.hpp"

namespace sandfork::test {

/// Runs one command under an id that is not root's, the caller's or a relay's. An ordinary user
/// takes one of its own subordinate ids.
inline HostResult run_as_stranger(const std::string& command) {
  return run_on_host("cd /; "s + (::geteuid() == 0 ? "" : "unshare --map-auto --map-root-user ") +
                     "setpriv --reuid=54321 --regid=54321 --clear-groups " + command);
}

#define NEEDS_STRANGER()                   \
  if (run_as_stranger("true").status != 0) \
  GTEST_SKIP() << "setpriv and unshare cannot run a command as another user here"

}  // namespace sandfork::test
