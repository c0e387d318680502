// Implements `create_sandbox` and `Sandbox`, including the fork and diff that every provider
// shares.
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <mutex>

#include <sandfork/sandbox.hpp>

#include "api/capability_checks.hpp"
#include "api/session_index.hpp"
#include "api/state.hpp"
#include "api/values/network_values.hpp"
#include "api/values/validate.hpp"
#include "api/values/variables.hpp"
#include "base/errors.hpp"
#include "base/wait.hpp"

namespace sandfork {
namespace {

/// Creates a few sandboxes at once. After a failure no more are begun, and `made` has those that
/// exist.
void create_many(const CreateOptions& options, std::size_t count, std::vector<Sandbox>& made) {
  constexpr std::size_t kAtOnce = 4;
  std::mutex mutex;
  std::atomic<std::size_t> begun = 0;
  const auto work = [&] {
    const ScopeGuard tell_the_others([&] { begun = count; });
    while (begun++ < count) {
      Sandbox sandbox = create_sandbox(options);
      const std::scoped_lock lock(mutex);
      made.push_back(std::move(sandbox));
    }
  };
  std::vector<std::future<void>> others;
  while (others.size() + 1 < std::min(count, kAtOnce))
    others.push_back(std::async(std::launch::async, work));
  work();
  for (auto& other : others) other.get();
}

/// Returns the options with a policy that has a mode, which is the only kind that drivers get.
CreateOptions with_whole_policy(CreateOptions options, ProviderDriver& driver) {
  if (!options.network) return options;
  if (options.from && options.network->only_adds_denies()) {
    // The snapshot is pinned by its id, since its name could pass to a snapshot with a narrower
    // policy meanwhile.
    if (const auto found = driver.find_snapshot(options.from->id_or_name)) options.from = *found;
    options.network = options.network->applied_to(driver.snapshot_policy(options.from->id_or_name));
  }
  options.network = policy_or_default(options.network);
  validate_policy(*options.network);
  return options;
}

}  // namespace

void SharedCall::run(const std::function<void()>& action) {
  std::unique_lock lock(mutex_);
  const bool is_first = !running_.valid();
  std::packaged_task<void()> task(action);
  if (is_first) running_ = task.get_future().share();
  const std::shared_future<void> outcome = running_;
  lock.unlock();

  if (is_first) {
    task();
    lock.lock();
    running_ = {};
    lock.unlock();
  }
  outcome.get();
}

Sandbox create_sandbox(const CreateOptions& options) {
  if (!options.provider.driver_) {
    throw Error(ErrorCode::invalid_input, "no provider: set `.provider = sandfork::local()`", "",
                "create");
  }
  return annotated(options.provider.name(), "create", [&] {
    CreateOptions checked = validated(options);
    const WaitContext wait_context{deadline_after(options.timeout), options.stop};
    require_supported(options);
    checked.env = with_host_values(std::move(checked.env), checked.host_env);
    if (!options.name.empty()) require_no_session_named(options.name, *options.provider.driver_);
    try {
      wait_context.require();
      ProviderDriver& driver = *options.provider.driver_;
      Sandbox sandbox(options.provider, driver.create(with_whole_policy(checked, driver)),
                      options.detached);
      sandbox.state_->is_session = options.labels.contains(kSessionLabel);
      ScopeGuard too_late([&] { sandbox.destroy(); });
      wait_context.require();
      too_late.dismiss();
      return sandbox;
    } catch (const Error& error) {
      if (error.code() != ErrorCode::timeout || !has_passed(wait_context.deadline)) throw;
      fail(ErrorCode::timeout, "the sandbox was not ready within its creation timeout of " +
                                   std::to_string(options.timeout.value().count()) + " ms");
    }
  });
}

Sandbox::Sandbox(Provider provider, std::unique_ptr<SandboxDriver> driver, bool detached)
    : state_(std::make_shared<SandboxState>()) {
  state_->provider_name = provider.name();
  state_->capabilities = provider.capabilities();
  state_->provider = std::move(provider);
  state_->id = driver->id();
  state_->cwd = driver->cwd();
  state_->driver = std::move(driver);
  state_->owner = detached ? 0 : ::getpid();
}

Sandbox::Sandbox(Sandbox&& other) noexcept = default;

Sandbox& Sandbox::operator=(Sandbox&& other) noexcept {
  if (this != &other) {
    release();
    state_ = std::move(other.state_);
  }
  return *this;
}

Sandbox::~Sandbox() { release(); }

void Sandbox::release() noexcept {
  if (!state_ || state_->owner != ::getpid()) return;
  best_effort([&] { trying_to("destroy the sandbox " + id(), [&] { destroy(); }); });
}

std::shared_ptr<Sandbox> Internals::view_of(const Sandbox& sandbox) {
  const auto let_go = [](Sandbox* view) {
    const std::unique_ptr<Sandbox> owned(view);
    view->state_.reset();
  };
  std::shared_ptr<Sandbox> view(new Sandbox, let_go);
  view->state_ = sandbox.state();
  return view;
}

const std::shared_ptr<SandboxState>& Sandbox::state() const {
  if (!state_) fail_input("this sandbox handle was moved from");
  return state_;
}

SandboxDriver& Sandbox::driver() const { return *state()->driver; }

void Sandbox::fail_wrong_raw_type() const {
  throw Error(ErrorCode::invalid_input,
              "a " + state_->provider_name + " sandbox has no native object of that type",
              state_->provider_name, "raw");
}

const std::string& Sandbox::id() const { return state()->id; }
const std::string& Sandbox::cwd() const { return state()->cwd; }
const Provider& Sandbox::provider() const { return state()->provider; }
const Capabilities& Sandbox::capabilities() const { return state()->capabilities; }
Processes Sandbox::processes() const { return Processes(state()); }
Files Sandbox::files() const { return Files(state()); }
Network Sandbox::network() const { return Network(state()); }
Ports Sandbox::ports() const { return Ports(state()); }

SandboxInfo Sandbox::info() const {
  return state()->call("info", [&] { return with_session_name(driver().info()); });
}

Usage Sandbox::usage() const {
  return state()->call("usage", [&] { return driver().usage(); });
}

RunResult Sandbox::run(const Command& command, const RunOptions& options) const {
  return state()->use("run", [&] {
    RunOptions checked = validated(command, options, cwd());
    WaitContext{.stop = options.stop}.require();
    RunResult result;
    checked.on_stdout = [&](std::string_view bytes) {
      keep_output(result, options, Stream::out, bytes);
    };
    checked.on_stderr = [&](std::string_view bytes) {
      keep_output(result, options, Stream::err, bytes);
    };
    static_cast<Exit&>(result) = driver().run(command, checked);
    return result;
  });
}

Snapshot Sandbox::snapshot(const SnapshotOptions& options) const {
  return state()->call("snapshot", [&] {
    if (!options.name.empty()) validate_name("snapshot", options.name);
    require_capability(provider(), Capability::snapshot, "snapshots");
    return driver().snapshot(options);
  });
}

std::vector<Sandbox> Sandbox::fork(const ForkOptions& options) const {
  return state()->call("fork", [&] {
    if (options.count == 0) fail_input("the number of forks must be 1 or more");
    require_capability(provider(), Capability::snapshot, "snapshots");
    SandboxInfo source = driver().info();
    source.labels.erase(kSessionLabel);
    // Only the values of `host_env` are passed on. The snapshot lacks them, and this process may
    // have other values or none.
    std::erase_if(source.env,
                  [&](const auto& each) { return !source.host_env.contains(each.first); });
    const Snapshot instant = driver().temporary_snapshot({options.stop, options.on_progress});
    ScopeGuard undo([&] { driver().undo_temporary_snapshot(); });
    const ScopeGuard delete_instant([&] { provider().delete_snapshot(instant); });
    std::vector<Sandbox> forks;
    ScopeGuard all_or_none([&] {
      for (const Sandbox& made : forks) best_effort([&] { made.destroy(); });
    });
    create_many({.provider = provider(),
                 .from = instant,
                 .env = source.env,
                 .labels = source.labels,
                 .detached = options.detached,
                 .stop = options.stop,
                 .host_env = source.host_env},
                options.count, forks);
    all_or_none.dismiss();
    undo.dismiss();
    return forks;
  });
}

void Sandbox::rollback(const SnapshotRef& snapshot) const {
  state()->call("rollback", [&] {
    validate_reference("snapshot", snapshot.id_or_name);
    driver().rollback(snapshot.id_or_name);
  });
}

std::vector<Change> Sandbox::diff(const DiffOptions& options) const {
  return state()->call("diff", [&] {
    require_capability(provider(), Capability::diff, "comparing files");
    validate(options);
    if (auto changes = driver().diff(options)) return std::move(*changes);
    const Snapshot instant = driver().temporary_snapshot({});
    const ScopeGuard delete_instant([&] { provider().delete_snapshot(instant); });
    return provider().diff(instant, options);
  });
}

void Sandbox::pause() const {
  state()->call("pause", [&] { driver().pause(); });
}

void Sandbox::resume() const {
  state()->call("resume", [&] { driver().resume(); });
}

void Sandbox::stop() const {
  if (state()->is_borrowed) return;
  state()->call("stop", [&] {
    require_capability(provider(), Capability::stop, "stopping a sandbox");
    state_->stopping.run([&] { driver().stop(); });
  });
}

void Sandbox::start() const {
  state()->call("start", [&] { driver().start(); });
}

void Sandbox::destroy() const {
  if (state()->is_borrowed) return;
  state()->call("destroy", [&] { state_->destroying.run([&] { driver().destroy(); }); });
}

}  // namespace sandfork
