// What the handles on one sandbox share, and the way they call a driver.
#pragma once

#include <sys/types.h>

#include <future>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include <sandfork/error.hpp>
#include <sandfork/sandbox.hpp>

namespace sandfork {

/// Runs `action`, and names the provider and the operation in an `Error` that has none yet.
template <class Action>
auto annotated(const std::string& provider, std::string_view operation, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    if (!error.operation().empty()) throw;
    throw Error(error.code(), error.what(), provider, std::string(operation));
  }
}

/// Lets threads that make the same call at the same time share one run of it, and its outcome.
class SharedCall {
 public:
  void run(const std::function<void()>& action);

 private:
  std::mutex mutex_;
  std::shared_future<void> running_;
};

struct SandboxState {
  Provider provider;
  std::string provider_name;
  Capabilities capabilities;
  std::unique_ptr<SandboxDriver> driver;
  std::string id;
  std::string cwd;
  /// The process that destroys the sandbox with its handle, or 0. A forked child's copy must not.
  pid_t owner = 0;
  SharedCall stopping;
  SharedCall destroying;

  template <class Action>
  auto call(std::string_view operation, const Action& action) const {
    return annotated(provider_name, operation, action);
  }
};

}  // namespace sandfork
