#include "network/namespace.hpp"

#include <sched.h>

#include <exception>
#include <thread>

#include "base/errors.hpp"

namespace sandfork::network {

void enter_namespace(int network) {
  check(::setns(network, CLONE_NEWNET), "enter the sandbox's network");
}

void in_namespace(int network, const std::function<void()>& action) {
  // On a thread of its own, since we lack the right to come back.
  std::exception_ptr thrown;
  std::thread([&] {
    try {
      enter_namespace(network);
      action();
    } catch (...) {
      thrown = std::current_exception();
    }
  }).join();
  if (thrown) std::rethrow_exception(thrown);
}

}  // namespace sandfork::network
