#include "local/common/network/namespace.hpp"

#include <sched.h>

#include <exception>
#include <thread>

#include "base/errors.hpp"

namespace sandfork::network {

void in_namespace(int network, const std::function<void()>& action) {
  // On a thread of its own, since we lack the right to come back.
  std::exception_ptr thrown;
  std::thread([&] {
    try {
      check(::setns(network, CLONE_NEWNET), "enter the sandbox's network");
      action();
    } catch (...) {
      thrown = std::current_exception();
    }
  }).join();
  if (thrown) std::rethrow_exception(thrown);
}

}  // namespace sandfork::network
