#include "remote/core/remote_sandbox.hpp"

#include <unistd.h>

#include <algorithm>

#include "api/records/records.hpp"
#include "api/status_errors.hpp"
#include "base/errors.hpp"
#include "base/text/strings.hpp"
#include "exec/client/job_process.hpp"
#include "exec/client/worker_files.hpp"
#include "remote/core/api_client.hpp"

namespace sandfork::remote {
namespace {

using namespace std::chrono_literals;
using Stage = SandboxEntry::Stage;

/// Calls `visit` with pieces that each fit in a message.
void in_pieces(std::string_view bytes, const Sink& visit) {
  constexpr std::size_t kPiece = std::size_t{1} << 20U;
  for (std::size_t at = 0; at == 0 || at < bytes.size(); at += kPiece)
    visit(bytes.substr(at, kPiece));
}

class GuestProcess final : public exec::JobProcess {
 public:
  using JobProcess::JobProcess;

  void write(std::string_view bytes, const std::stop_token& stop) override {
    in_pieces(bytes, [&](std::string_view piece) {
      connection().explaining_hangup([&] {
        connection().ask(guest::WriteInput{id(), std::string(piece)}).expect<Done>({.stop = stop});
      });
    });
  }
};

class GuestFiles final : public exec::WorkerFiles {
 public:
  GuestFiles(const GuestConnection& connection, std::string user)
      : guest_(&connection), user_(std::move(user)) {}

 private:
  void with_worker(const std::function<void(Channel&)>& use) const override {
    Channel worker = guest_->ask(guest::OpenFiles{user_});
    guest_->explaining_hangup([&] { use(worker); });
  }

  const GuestConnection* guest_;
  std::string user_;
};

}  // namespace

SandboxSpec spec_for(const records::SandboxRecord& record) {
  const records::Settings& settings = record.settings;
  SandboxSpec spec{
      .tag = record.id, .network = settings.network, .limits = settings.limits, .lifetime = kLease};
  if (const Timeout& ttl = settings.limits.ttl) {
    const auto left = record.created + *ttl - std::chrono::system_clock::now();
    spec.lifetime = std::max(std::chrono::ceil<std::chrono::seconds>(left), 1s);
  }
  return spec;
}

RemoteSandboxDriver::RemoteSandboxDriver(std::shared_ptr<ProviderState> provider_state, Entry entry)
    : state_(std::move(provider_state)),
      entry_(std::move(entry)),
      guest_(state_, entry_),
      files_(std::make_unique<GuestFiles>(guest_, entry_.record.settings.user)) {}

RemoteSandboxDriver::Entry RemoteSandboxDriver::current() const {
  auto entry = state_->sandboxes().find(id());
  if (!entry || entry->stage == Stage::destroying) throw destroyed_error(id());
  return std::move(*entry);
}

void RemoteSandboxDriver::change(const std::function<void(Entry&)>& action) const {
  const auto lock = state_->sandboxes().lock(id());
  Entry entry = current();
  ScopeGuard keep_progress([&] { state_->sandboxes().write(entry); });
  action(entry);
  keep_progress.dismiss();
  state_->sandboxes().write(entry);
}

void RemoteSandboxDriver::add_host_env(const Env& host_env) {
  change([&](Entry& entry) {
    entry.record.settings.host_env.insert(host_env.begin(), host_env.end());
  });
}

State RemoteSandboxDriver::settled_state() const {
  State state = State::changing;
  poll_until([&] { return (state = state_->service().state(entry_.remote_id)) != State::changing; },
             "the sandbox to start or stop");
  if (state == State::gone) throw state_->lost_error(id());
  return state;
}

SandboxInfo RemoteSandboxDriver::info() {
  const Entry entry = current();
  const State state = state_->service().state(entry.remote_id);
  if (state == State::gone) throw state_->lost_error(id());
  const bool is_stopped = state == State::stopped || entry.stage == Stage::stopped;
  return records::to_info(entry.record,
                          is_stopped ? SandboxStatus::stopped : SandboxStatus::running);
}

Usage RemoteSandboxDriver::usage() {
  Usage usage = state_->service().usage(entry_.remote_id);
  if (current().stage == Stage::stopped) return usage;
  usage.memory_kills = guest_.explaining_hangup(
      [&] { return guest_.ask(guest::AskMemoryKills{}).expect<guest::MemoryKills>().count; });
  return usage;
}

StartOptions RemoteSandboxDriver::with_settings(StartOptions options) const {
  const records::Settings& settings = entry_.record.settings;
  options.env.merge(settings.all_env());
  if (options.user.empty()) options.user = settings.user;
  return options;
}

Exit RemoteSandboxDriver::run(const Command& command, const RunOptions& options) {
  Channel channel = guest_.connect();
  if (!options.input.empty()) {
    in_pieces(options.input, [&](std::string_view piece) {
      guest_.explaining_hangup([&] { channel.send(Data{piece}, {}, {.stop = options.stop}); });
    });
  }
  GuestProcess process(guest_, std::move(channel), command,
                       with_settings(exec::start_options_for(options)));
  for (;;) {
    if (const auto exit = exec::pass_on(process.next({.stop = options.stop}), options))
      return *exit;
  }
}

std::unique_ptr<ProcessDriver> RemoteSandboxDriver::start_process(const Command& command,
                                                                  const StartOptions& options) {
  return std::make_unique<GuestProcess>(guest_, guest_.connect(), command, with_settings(options));
}

std::unique_ptr<ProcessDriver> RemoteSandboxDriver::attach_process(const std::string& id) {
  return std::make_unique<GuestProcess>(guest_, id);
}

std::vector<ProcessInfo> RemoteSandboxDriver::list_processes() {
  return exec::list_processes(guest_);
}

void RemoteSandboxDriver::stop(Entry& entry) const {
  ProviderState::close_ports(entry);
  if (settled_state() == State::running) {
    // End the processes first, so that they can save their work and no service restores them.
    best_effort([&] {
      guest_.ask(guest::EndProcesses{Failure::of(stopped_error(id()))})
          .expect<Done>({deadline_after(30s)});
    });
    // Record the stop first, so that no call of another client starts the sandbox again.
    entry.stage = Stage::stopped;
    state_->sandboxes().write(entry);
    state_->service().stop(entry.remote_id);
    state_->service().await(entry.remote_id, State::stopped);
  }
  entry.stage = Stage::stopped;
}

void RemoteSandboxDriver::start(Entry& entry) const {
  if (settled_state() == State::stopped) {
    ProviderState::close_ports(entry);
    state_->service().start(entry.remote_id, spec_for(entry.record));
    state_->service().await(entry.remote_id, State::running);
  }
  entry.stage = Stage::running;
  reopen_ports(entry);
}

void RemoteSandboxDriver::stop() {
  change([this](Entry& entry) { stop(entry); });
}

void RemoteSandboxDriver::start() {
  // A session's handle calls this before each use.
  if (guest_.is_awake() && current().stage == Stage::running) return;
  change([this](Entry& entry) { start(entry); });
}

Snapshot RemoteSandboxDriver::take(records::SnapshotRecord record, bool sync) const {
  Service& service = state_->service();
  const auto& table = state_->snapshots();
  record.source = id();
  record.settings = current().record.settings;
  // This process owns the entry until the snapshot is whole, so that `gc` removes it after a crash.
  SnapshotEntry snapshot{record};
  snapshot.record.owner = identify(::getpid());
  const Lock lock = table.add(snapshot);
  ScopeGuard forget([&] { table.remove(snapshot); });

  change([&](Entry& entry) {
    const bool was_running = entry.stage == Stage::running && settled_state() == State::running;
    const bool starts_it = !was_running && !service.snapshots_when_stopped();
    if (starts_it) start(entry);
    const auto put_back = [&] { was_running ? start(entry) : stop(entry); };
    ScopeGuard after_failure(put_back);
    snapshot.remote_id = service.snapshot(entry.remote_id, record.id);
    record.created = std::chrono::system_clock::now();
    snapshot.record = record;
    table.write(snapshot);
    forget.dismiss();
    after_failure.dismiss();
    trying_to("put the sandbox back as it was, after its snapshot " + record.id, put_back);
  });
  if (sync) table.flush();
  return records::to_snapshot(record);
}

Snapshot RemoteSandboxDriver::snapshot(const SnapshotOptions& options) {
  return take({new_id(state_->declaration().name, "snap"), options.name}, options.sync);
}

Snapshot RemoteSandboxDriver::temporary_snapshot(const TaskOptions& /*task*/) {
  return take({.id = new_id(state_->declaration().name, records::kTemporaryPrefix),
               .owner = identify(::getpid())},
              false);
}

RemoteSandbox::Response RemoteSandboxDriver::request(const std::string& method,
                                                     const std::string& path,
                                                     const std::string& json) const {
  if (method.empty() || !is_alphanumeric(method) || !(path.empty() || path.starts_with('/')))
    fail_input("a request needs a method, and a path that starts with '/'");
  ApiRequest call{.method = method, .path = path};
  if (!json.empty()) {
    call.headers = {{"Content-Type", "application/json"}};
    call.bytes = json;
  }
  auto [status, headers, body] = state_->service().api().attempt(call);
  return {status, std::move(headers), std::move(body)};
}

}  // namespace sandfork::remote
