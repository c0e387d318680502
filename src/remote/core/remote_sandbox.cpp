#include "remote/core/remote_sandbox.hpp"

#include <unistd.h>

#include <algorithm>

#include "api/records/conversions.hpp"
#include "api/status_errors.hpp"
#include "base/errors.hpp"
#include "base/sys/process.hpp"
#include "base/text/strings.hpp"
#include "exec/client/job_process.hpp"
#include "exec/client/worker_files.hpp"
#include "remote/core/retry.hpp"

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
      line().explaining_hangup([&] {
        line().ask(guest::WriteInput{id(), std::string(piece)}).expect<Done>({.stop = stop});
      });
    });
  }
};

class GuestFiles final : public exec::WorkerFiles {
 public:
  GuestFiles(const GuestLine& line, std::string user) : line_(&line), user_(std::move(user)) {}

 private:
  void with_worker(const std::function<void(Channel&)>& use) const override {
    Channel worker = line_->ask(guest::OpenFiles{user_});
    line_->explaining_hangup([&] { use(worker); });
  }

  const GuestLine* line_;
  std::string user_;
};

}  // namespace

Order order_for(const records::SandboxRecord& record) {
  const records::Settings& settings = record.settings;
  Order order{
      .tag = record.id, .network = settings.network, .limits = settings.limits, .lifetime = kLease};
  if (const Timeout& ttl = settings.limits.ttl) {
    const auto left = record.created + *ttl - std::chrono::system_clock::now();
    order.lifetime = std::max(std::chrono::ceil<std::chrono::seconds>(left), 1s);
  }
  return order;
}

RemoteSandboxDriver::RemoteSandboxDriver(std::shared_ptr<Fleet> fleet, Entry entry)
    : fleet_(std::move(fleet)),
      entry_(std::move(entry)),
      line_(fleet_, entry_),
      files_(std::make_unique<GuestFiles>(line_, entry_.record.settings.user)) {}

RemoteSandboxDriver::Entry RemoteSandboxDriver::current() const {
  auto entry = fleet_->sandboxes().find(id());
  if (!entry || entry->stage == Stage::doomed) throw destroyed_error(id());
  return std::move(*entry);
}

void RemoteSandboxDriver::change(const std::function<void(Entry&)>& action) const {
  const auto lock = fleet_->sandboxes().lock(id());
  Entry entry = current();
  ScopeGuard keep_progress([&] { fleet_->sandboxes().write(entry); });
  action(entry);
  keep_progress.dismiss();
  fleet_->sandboxes().write(entry);
}

void RemoteSandboxDriver::add_host_env(const Env& host_env) {
  change([&](Entry& entry) {
    entry.record.settings.host_env.insert(host_env.begin(), host_env.end());
  });
}

State RemoteSandboxDriver::settled_state() const {
  State state = State::changing;
  poll_until([&] { return (state = fleet_->service().state(entry_.native)) != State::changing; },
             "the sandbox to start or stop");
  if (state == State::gone) throw fleet_->lost_error(id());
  return state;
}

SandboxInfo RemoteSandboxDriver::info() {
  const Entry entry = current();
  const State state = fleet_->service().state(entry.native);
  if (state == State::gone) throw fleet_->lost_error(id());
  const bool is_stopped = state == State::stopped || entry.stage == Stage::stopped;
  return records::to_info(entry.record,
                          is_stopped ? SandboxStatus::stopped : SandboxStatus::running);
}

Usage RemoteSandboxDriver::usage() {
  Usage usage = fleet_->service().usage(entry_.native);
  if (current().stage == Stage::stopped) return usage;
  usage.memory_kills = line_.explaining_hangup(
      [&] { return line_.ask(guest::AskMemoryKills{}).expect<guest::MemoryKills>().count; });
  return usage;
}

StartOptions RemoteSandboxDriver::with_settings(StartOptions options) const {
  const records::Settings& settings = entry_.record.settings;
  options.env.merge(settings.all_env());
  if (options.user.empty()) options.user = settings.user;
  return options;
}

Exit RemoteSandboxDriver::run(const Command& command, const RunOptions& options) {
  Channel channel = line_.connect();
  if (!options.input.empty()) {
    in_pieces(options.input, [&](std::string_view piece) {
      line_.explaining_hangup([&] { channel.send(Data{piece}, {}, {.stop = options.stop}); });
    });
  }
  GuestProcess process(line_, std::move(channel), command,
                       with_settings(exec::start_options_for(options)));
  for (;;) {
    if (const auto exit = exec::pass_on(process.next({.stop = options.stop}), options))
      return *exit;
  }
}

std::unique_ptr<ProcessDriver> RemoteSandboxDriver::start_process(const Command& command,
                                                                  const StartOptions& options) {
  return std::make_unique<GuestProcess>(line_, line_.connect(), command, with_settings(options));
}

std::unique_ptr<ProcessDriver> RemoteSandboxDriver::attach_process(const std::string& id) {
  return std::make_unique<GuestProcess>(line_, id);
}

std::vector<ProcessInfo> RemoteSandboxDriver::list_processes() {
  return exec::list_processes(line_);
}

void RemoteSandboxDriver::stop(Entry& entry) const {
  Fleet::close_ports(entry);
  if (settled_state() == State::running) {
    // So that they can save their work, and so that no service brings them back with the files.
    best_effort([&] {
      line_.ask(guest::EndProcesses{Failure::of(stopped_error(id()))})
          .expect<Done>({deadline_after(30s)});
    });
    // First, so that no call of another client starts it again.
    entry.stage = Stage::stopped;
    fleet_->sandboxes().write(entry);
    fleet_->service().stop(entry.native);
    fleet_->service().await(entry.native, State::stopped);
  }
  entry.stage = Stage::stopped;
}

void RemoteSandboxDriver::start(Entry& entry) const {
  if (settled_state() == State::stopped) {
    Fleet::close_ports(entry);
    fleet_->service().start(entry.native, order_for(entry.record));
    fleet_->service().await(entry.native, State::running);
  }
  entry.stage = Stage::running;
  reopen_ports(entry);
}

void RemoteSandboxDriver::stop() {
  change([this](Entry& entry) { stop(entry); });
}

void RemoteSandboxDriver::start() {
  // A session's handle calls this before each use.
  if (line_.is_awake() && current().stage == Stage::running) return;
  change([this](Entry& entry) { start(entry); });
}

Snapshot RemoteSandboxDriver::take(records::SnapshotRecord record, bool sync) const {
  Service& service = fleet_->service();
  const auto& shelf = fleet_->snapshots();
  record.source = id();
  record.settings = current().record.settings;
  // It is ours until it is whole, so that the entry which a crash leaves is collected.
  SnapshotEntry snapshot{record};
  snapshot.record.owner = identify(::getpid());
  const Lock lock = shelf.add(snapshot);
  ScopeGuard forget([&] { shelf.remove(snapshot); });

  change([&](Entry& entry) {
    const bool was_running = entry.stage == Stage::running && settled_state() == State::running;
    const bool starts_it = !was_running && !service.snapshots_when_stopped();
    if (starts_it) start(entry);
    const auto put_back = [&] { was_running ? start(entry) : stop(entry); };
    ScopeGuard after_failure(put_back);
    snapshot.native = service.snapshot(entry.native, record.id);
    record.created = std::chrono::system_clock::now();
    snapshot.record = record;
    shelf.write(snapshot);
    forget.dismiss();
    after_failure.dismiss();
    trying_to("put the sandbox back as it was, after its snapshot " + record.id, put_back);
  });
  if (sync) shelf.flush();
  return records::to_snapshot(record);
}

Snapshot RemoteSandboxDriver::snapshot(const SnapshotOptions& options) {
  return take({new_id(fleet_->declaration().name, "snap"), options.name}, options.sync);
}

Snapshot RemoteSandboxDriver::temporary_snapshot() {
  return take({.id = new_id(fleet_->declaration().name, records::kTemporaryPrefix),
               .owner = identify(::getpid())},
              false);
}

RemoteSandbox::Response RemoteSandboxDriver::request(const std::string& method,
                                                     const std::string& path,
                                                     const std::string& json) const {
  if (method.empty() || !is_alphanumeric(method) || !(path.empty() || path.starts_with('/')))
    fail(ErrorCode::invalid_input, "a request needs a method, and a path that starts with '/'");
  Call call{.method = method, .path = path};
  if (!json.empty()) {
    call.headers = {{"Content-Type", "application/json"}};
    call.bytes = json;
  }
  auto [status, headers, body] = fleet_->service().api().attempt(call);
  return {status, std::move(headers), std::move(body)};
}

}  // namespace sandfork::remote
