// The state that the handles on one sandbox share, and the helpers through which they call a
// driver.
#pragma once

#include <sys/types.h>

#include <algorithm>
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
    throw Error(error.code(), error.what(), provider, std::string(operation))
        .with_detail(error.detail());
  }
}

/// Adds output to a result, up to the cap, and gives all of it to the caller's sink.
template <class Options>
void keep_output(RunResult& result, const Options& options, Stream stream, std::string_view bytes) {
  const bool is_out = stream == Stream::out;
  std::string& kept = is_out ? result.out : result.err;
  const std::size_t room = options.max_output - std::min(options.max_output, kept.size());
  kept += bytes.substr(0, room);
  if (bytes.size() > room) (is_out ? result.out_truncated : result.err_truncated) = true;
  if (const Sink& sink = is_out ? options.on_stdout : options.on_stderr) sink(bytes);
}

/// Lets threads that make the same call at the same time share one run of it, and its outcome.
class SharedCall {
 public:
  void run(const std::function<void()>& action);

 private:
  std::mutex mutex_;
  std::shared_future<void> running_;
};

/// Marks a session's sandbox, and holds the session's name.
inline constexpr const char* kSessionLabel = "sandfork.session";
/// The start of the name by which a provider knows a session's sandbox.
inline constexpr const char* kSessionPrefix = "session-";

struct SandboxState {
  Provider provider;
  std::string provider_name;
  Capabilities capabilities;
  std::unique_ptr<SandboxDriver> driver;
  std::string id;
  std::string cwd;
  /// The process that destroys the sandbox with its handle, or 0. A forked child's copy must not.
  pid_t owner = 0;
  bool is_session = false;
  /// The sandbox belongs to a parent session, so this handle neither stops nor destroys it.
  bool is_borrowed = false;
  SharedCall stopping;
  SharedCall destroying;

  template <class Action>
  auto call(std::string_view operation, const Action& action) const {
    return annotated(provider_name, operation, action);
  }

  /// Makes a call that needs the sandbox to be running. A stopped session is started first.
  template <class Action>
  auto use(std::string_view operation, const Action& action) const {
    if (is_session) call(operation, [&] { driver->start(); });
    return call(operation, action);
  }
};

/// Gives the library's upper layers access to the private parts of the handles.
struct Internals {
  static SandboxState& state_of(const Sandbox& sandbox) { return *sandbox.state(); }
  /// Returns a handle that may outlive the given one, and never destroys the sandbox.
  static std::shared_ptr<Sandbox> view_of(const Sandbox& sandbox);
  static ProviderDriver& driver_of(const Provider& provider) { return *provider.driver_; }
  static std::filesystem::path home_of(const Provider& provider) {
    return provider.driver_->home();
  }
};

}  // namespace sandfork
