// The drivers of one local sandbox, its processes and its files. Each call is a request to the
// keeper.
#include <pthread.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <functional>
#include <memory>
#include <mutex>
#include <set>
#include <shared_mutex>

#include <sandfork/local.hpp>

#include "api/expiry.hpp"
#include "api/host_env_driver.hpp"
#include "base/errors.hpp"
#include "base/sys/fd.hpp"
#include "base/sys/lock.hpp"
#include "exec/client/job_process.hpp"
#include "exec/client/worker_files.hpp"
#include "local/client/local_network.hpp"
#include "local/client/provider.hpp"
#include "local/common/network/relay_secrets.hpp"
#include "local/common/store/block_deltas.hpp"
#include "local/common/store/durability.hpp"
#include "local/common/store/protocol.hpp"
#include "local/keeper/protocol.hpp"

namespace sandfork::local_provider {
namespace {

template <wire::Message Answer = Done, wire::Message M>
Answer ask_keeper(const KeeperClient& keeper, const M& request,
                  std::initializer_list<int> fds = {}) {
  Answer answer;
  keeper.with_keeper([&](Channel& channel) {
    channel.send(request, fds);
    answer = channel.expect<Answer>();
  });
  return answer;
}

/// Sends a request that may start a relay, with the secrets descriptor or the reason for having
/// none.
template <wire::Message M>
void request_with_secrets(const KeeperClient& keeper, const std::vector<Secret>& secrets,
                          M request) {
  Fd secrets_fd;
  try {
    secrets_fd = network::make_secrets_fd(network::read_relay_secrets(secrets));
  } catch (const Error& error) {
    request.secrets_error = keeper::SecretsError{error.code(), error.what()};
  }
  secrets_fd ? ask_keeper(keeper, request, {secrets_fd.get()}) : ask_keeper(keeper, request);
}

/// Reports how far a snapshot has come, until the keeper's answer is on `channel`.
void follow_snapshot(const KeeperClient& keeper, const Channel& channel, const TaskOptions& task) {
  std::string last;
  for (auto pause = 1000ms;
       !wait_for(channel.fd(), POLLIN, {.deadline = deadline_after(pause), .stop = task.stop});
       pause = 500ms) {
    if (!task.on_progress) continue;
    std::string text;
    // The keeper does not answer while the sandbox is frozen, and an older one cannot answer.
    succeeds([&] {
      Channel asking = keeper.connect();
      asking.send(keeper::AskProgress{});
      text = asking.expect<store::ProgressReport>({.deadline = deadline_after(100ms)}).text;
    });
    if (text.empty()) text = last.empty() ? "Taking the snapshot" : last;
    if (text != last) task.on_progress({Progress::Kind::step, last = text});
  }
}

Snapshot take_snapshot(const KeeperClient& keeper, const keeper::TakeSnapshot& request,
                       const TaskOptions& task) {
  WaitContext{.stop = task.stop}.require();
  std::string record;
  keeper.with_keeper([&](Channel& channel) {
    channel.send(request);
    try {
      follow_snapshot(keeper, channel, task);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::cancelled) throw;
      // The keeper now answers that the snapshot is cancelled, unless it has just taken it.
      channel.finish_sending();
    }
    record = channel.expect<keeper::SnapshotTaken>().record;
  });
  return to_snapshot(keeper.store(),
                     records::from_text<records::SnapshotRecord>(record, "the new snapshot"));
}

/// Destroys a sandbox without starting a keeper, which works on a full disk or a damaged sandbox.
bool destroy_if_no_keeper(const KeeperClient& keeper) {
  const auto lock = Lock::try_acquire(keeper.store().fd(), store::Sandboxes::path_of(keeper.id()));
  if (!lock) return false;
  store::Sandboxes(keeper.store()).remove(keeper.id());
  start_maintenance(keeper.store());
  return true;
}

/// Writes what fits and takes it off `bytes`. Returns false if the process no longer reads.
bool write_some(const Fd& input, std::string_view& bytes) {
  // A pipe has no MSG_NOSIGNAL, and a library may not change how its program handles SIGPIPE.
  sigset_t broken_pipe;
  sigset_t before;
  ::sigemptyset(&broken_pipe);
  ::sigaddset(&broken_pipe, SIGPIPE);
  ::pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
  const ssize_t count = ::write(input.get(), bytes.data(), bytes.size());
  const int error = count < 0 ? errno : 0;
  const timespec now{};
  ::sigtimedwait(&broken_pipe, nullptr, &now);
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);

  if (count > 0) bytes.remove_prefix(static_cast<std::size_t>(count));
  return error == 0 || (error == EAGAIN && !is_ready(input.get(), 0));
}

struct UnsharedFdTable {
  std::shared_mutex no_fork;
  std::mutex mutex;
  std::set<int> fds;
};

/// The table is never destroyed, since other threads may use it while the process exits.
UnsharedFdTable& unshared_fds() {
  static UnsharedFdTable* const all = [] {
    ::pthread_atfork([] { unshared_fds().no_fork.lock(); }, [] { unshared_fds().no_fork.unlock(); },
                     [] {
                       for (const int fd : unshared_fds().fds) ::close(fd);
                       // Resets the lock, which the parent holds.
                       std::construct_at(&unshared_fds());
                     });
    return new UnsharedFdTable;
  }();
  return *all;
}

/// A descriptor that `fork` does not pass on. If a child, such as a worker of Python's
/// `multiprocessing`, kept a command's stdin open, that command would wait for more input.
class UnsharedFd {
 public:
  /// No thread forks while `obtain` runs.
  explicit UnsharedFd(const std::function<Fd()>& obtain) {
    const std::shared_lock no_fork(unshared_fds().no_fork);
    fd_ = obtain();
    const std::scoped_lock lock(unshared_fds().mutex);
    unshared_fds().fds.insert(fd_.get());
  }
  UnsharedFd(const UnsharedFd&) = delete;
  UnsharedFd& operator=(const UnsharedFd&) = delete;
  ~UnsharedFd() {
    const std::shared_lock no_fork(unshared_fds().no_fork);
    const std::scoped_lock lock(unshared_fds().mutex);
    unshared_fds().fds.erase(fd_.get());
    fd_.reset();
  }

  const Fd& fd() const { return fd_; }

 private:
  Fd fd_;
};

/// Writes straight to the process's stdin, whose descriptor the keeper passes on.
class LocalProcess final : public exec::JobProcess {
 public:
  using JobProcess::JobProcess;

  void write(std::string_view bytes, const std::stop_token& stop) override {
    const UnsharedFd input(
        [this] { return request({.operation = Operation::open_stdin}).take_fd(); });
    while (!bytes.empty()) {
      wait_for(input.fd().get(), POLLOUT, {.stop = stop});
      if (!write_some(input.fd(), bytes))
        fail(ErrorCode::conflict, "the process has closed its stdin");
    }
  }

  /// Writes `input` and closes stdin, while passing on output, so that neither blocks the other.
  Exit run_to_end(const RunOptions& options) {
    std::string_view unwritten = options.input;
    std::optional<UnsharedFd> input;
    if (!unwritten.empty()) {
      // A conflict means that the process exited without reading.
      unless_error(ErrorCode::conflict, [&] {
        input.emplace([this] { return request({.operation = Operation::open_stdin}).take_fd(); });
        close_stdin();  // Closes the keeper's copy, so that stdin ends when ours is closed.
      });
    }
    for (;;) {
      while (const auto frame = output_channel().take()) {
        if (const auto exit = exec::pass_on(decode(*frame), options)) return *exit;
      }
      std::array fds{pollfd{output_channel().fd(), POLLIN, 0},
                     pollfd{input ? input->fd().get() : -1, POLLOUT, 0}};
      wait_for(fds, {.stop = options.stop});
      if (input && fds[1].revents != 0 &&
          (!write_some(input->fd(), unwritten) || unwritten.empty()))
        input.reset();
      connection().explaining_hangup([&] {
        if (fds[0].revents != 0 && !output_channel().fill()) throw Hangup();
      });
    }
  }
};

class LocalFiles final : public exec::WorkerFiles {
 public:
  explicit LocalFiles(const KeeperClient& keeper) : keeper_(&keeper) {}

 private:
  void with_worker(const std::function<void(Channel&)>& use) const override {
    Channel transfer = keeper_->ask(keeper::OpenFileWorker{});
    keeper_->explaining_hangup([&] {
      transfer.expect<Done>();
      // After a failure, the worker notices our hang-up and removes what it had begun.
      ScopeGuard await_worker(
          [&] { transfer.await_hangup(deadline_after(std::chrono::seconds(5))); });
      Channel worker(transfer.take_fd());
      use(worker);
      await_worker.dismiss();
    });
  }

  const KeeperClient* keeper_;
};

// NOLINTNEXTLINE(cppcoreguidelines-virtual-class-destructor): `SandboxDriver` declares one.
class LocalSandboxDriver final : public SandboxDriver,
                                 public LocalSandbox,
                                 public ExpiryDriver,
                                 public HostEnvDriver {
 public:
  LocalSandboxDriver(std::shared_ptr<const store::Store> store, records::SandboxRecord record)
      : record_(std::move(record)), keeper_(std::move(store), record_.id), files_(keeper_) {}

  std::string id() const override { return record_.id; }
  std::string cwd() const override { return record_.settings.cwd; }
  FilesDriver& files() override { return files_; }
  std::optional<int> keeper_pid() const override { return keeper_.pid(); }

  SandboxInfo info() override {
    SandboxInfo info = records::to_info(record_, keeper_.status());
    // Any client may have changed the policy and the host ports since this handle read the record.
    if (auto now = keeper_.current_record()) {
      info.network = std::move(now->settings.network);
      info.host_ports = std::move(now->settings.host_ports);
    }
    info.damage = store::sandbox_damage(keeper_.store(), record_.id);
    return info;
  }

  Exit run(const Command& command, const RunOptions& options) override {
    return LocalProcess(keeper_, keeper_.connect(), command, exec::start_options_for(options))
        .run_to_end(options);
  }

  std::unique_ptr<ProcessDriver> start_process(const Command& command,
                                               const StartOptions& options) override {
    return std::make_unique<LocalProcess>(keeper_, keeper_.connect(), command, options);
  }

  std::unique_ptr<ProcessDriver> attach_process(const std::string& id) override {
    return std::make_unique<LocalProcess>(keeper_, id);
  }

  std::vector<ProcessInfo> list_processes() override { return exec::list_processes(keeper_); }

  Snapshot snapshot(const SnapshotOptions& options) override {
    return take_snapshot(keeper_, {options.name, options.sync},
                         {options.stop, options.on_progress});
  }

  Snapshot temporary_snapshot(const TaskOptions& task) override {
    return take_snapshot(keeper_, {.owner = ::getpid()}, task);
  }

  void undo_temporary_snapshot() override { ask_keeper(keeper_, keeper::UndoSnapshot{}); }

  std::optional<std::vector<Change>> diff(const DiffOptions& options) override {
    return diff_sandbox(keeper_, options);
  }

  void rollback(const std::string& snapshot) override {
    const keeper::RollBack request{open_snapshot(keeper_.store(), snapshot).layer};
    store::has_deltas(keeper_.store(), request.layer)
        ? ask_keeper(keeper_, keeper::RollBackToDeltas{request})
        : ask_keeper(keeper_, request);
  }

  Usage usage() override { return ask_keeper<keeper::Used>(keeper_, keeper::AskUsage{}); }
  void pause() override { ask_keeper(keeper_, keeper::Pause{}); }
  void resume() override { ask_keeper(keeper_, keeper::Resume{}); }
  void stop() override { ask_keeper(keeper_, keeper::Stop{}); }
  void destroy() override { destroy_sandbox(keeper_); }

  void start() override {
    // A session's handle calls this before each use, and a running sandbox needs no secrets.
    if (keeper_.status() == SandboxStatus::running) {
      try {
        ask_keeper(keeper_, keeper::Start{keeper::SecretsError{ErrorCode::unavailable}});
        return;
      } catch (const Error& error) {
        if (error.code() != ErrorCode::unavailable) throw;
      }
    }
    request_with_secrets(keeper_, record_.settings.secrets, keeper::Start{});
  }

  void set_network_policy(const NetworkPolicy& policy) override {
    request_with_secrets(keeper_, record_.settings.secrets, keeper::SetPolicy{.policy = {policy}});
  }

  void add_denies(const std::vector<std::string>& entries) override {
    try {
      // The keeper merges the entries itself, so that no other client's change is undone.
      request_with_secrets(keeper_, record_.settings.secrets,
                           keeper::AddDenies{.entries = entries});
    } catch (const Error& error) {
      if (error.code() != ErrorCode::unsupported) throw;
      SandboxDriver::add_denies(entries);  // The keeper is of a release without `AddDenies`.
    }
  }

  void add_host_port(const HostPort& port) override {
    ask_keeper(keeper_, keeper::SetHostPort{port.inside, port.host});
  }

  void remove_host_port(std::uint16_t inside) override {
    ask_keeper(keeper_, keeper::SetHostPort{inside});
  }

  void add_host_env(const Env& host_env) override {
    // A running keeper has its own copy of the record, and would overwrite this change.
    const auto no_keeper = Lock::try_acquire(keeper_.store().fd(), store::Sandboxes::path_of(id()));
    if (!no_keeper) return;
    const store::Sandboxes sandboxes(keeper_.store());
    records::SandboxRecord record = sandboxes.get(id());
    record.settings.host_env.insert(host_env.begin(), host_env.end());
    sandboxes.rewrite(record);
  }

  void set_expiry(const Expiry& expiry) override {
    const auto time = std::chrono::floor<std::chrono::milliseconds>(expiry.time.time_since_epoch());
    ask_keeper(keeper_, keeper::SetExpiry{time.count(), expiry.action});
  }

  NetworkStatus network_status() override { return local_provider::network_status(keeper_); }

  std::unique_ptr<ObservationDriver> observe(OnBrokeredRequest on_request) override {
    return local_provider::observe(keeper_, std::move(on_request));
  }

  std::unique_ptr<LoanDriver> lend(const std::vector<Route>& routes) override {
    return open_temporary_routes(keeper_, routes);
  }

  ExposedPort expose_with(std::uint16_t port, const ExposeOptions& options) override {
    return local_provider::expose(keeper_, port, options);
  }

  void close_port(std::uint16_t port) override { ask_keeper(keeper_, keeper::ClosePort{port}); }

 private:
  records::SandboxRecord record_;
  KeeperClient keeper_;
  LocalFiles files_;
};

}  // namespace

std::unique_ptr<SandboxDriver> make_sandbox_driver(std::shared_ptr<const store::Store> store,
                                                   records::SandboxRecord record) {
  return std::make_unique<LocalSandboxDriver>(std::move(store), std::move(record));
}

void destroy_sandbox(const KeeperClient& keeper) {
  unless_error(ErrorCode::not_found, [&] {
    if (!destroy_if_no_keeper(keeper)) ask_keeper(keeper, keeper::Destroy{});
  });
}

}  // namespace sandfork::local_provider
