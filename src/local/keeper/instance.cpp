#include "local/keeper/instance.hpp"

#include <unistd.h>

#include <utility>

#include "api/values/network_layout.hpp"
#include "base/errors.hpp"
#include "base/ids.hpp"
#include "base/log.hpp"
#include "base/sys/files.hpp"
#include "exec/workers/protocol.hpp"
#include "local/common/store/disk_reserve.hpp"
#include "local/common/store/durability.hpp"
#include "local/common/store/leaked_resources.hpp"
#include "local/common/store/maintenance.hpp"
#include "local/keeper/sandbox_procfs.hpp"

namespace sandfork::keeper {
namespace {

using namespace std::chrono_literals;

constexpr auto kTerminateGrace = 2s;

/// Returns the token in the names of temporary files. Every keeper of a sandbox needs the same one,
/// so it comes from the id. It is a hash, since programs inside can see it.
std::string token_of(const std::string& id) { return std::to_string(stable_hash(id)); }

}  // namespace

Instance::Instance(const store::Store& store, Programs programs, records::SandboxRecord record,
                   std::string path, Lock lock)
    : store_(&store),
      programs_(std::move(programs)),
      record_(std::move(record)),
      lock_(std::move(lock)),
      disk_(store, std::move(path)),
      reserved_names_(token_of(record_.id)) {}

Instance Instance::create(const store::Store& store, Programs programs, const Create& request,
                          Fd secrets_fd, const std::function<void(int)>& on_folder) {
  auto record = records::from_text<records::SandboxRecord>(request.record, "the new sandbox");
  set_log_subject(record.id);
  isolation::Launch launch(programs.init.get(), -1);
  const std::string& base_layer = request.base_layer;
  store::Draft draft(store, record.id);
  Instance instance(store, std::move(programs), std::move(record), draft.path(), draft.take_lock());
  const records::SandboxRecord& made = instance.record_;
  instance.disk_.add_layer(base_layer, store::kBase);
  launch.finished("make a layer");
  instance.limiter_.emplace(made.settings.limits, made.id, instance.folder());
  launch.finished("make cgroups");

  // Init must end before the draft and the cgroups, which it uses, are removed.
  ScopeGuard undo([&] {
    launch.abandon();
    instance.end_init();
  });
  instance.launch_init(launch, store::kBase, [&] {
    on_folder(instance.folder());
    if (!store::add_link(store, draft.path(), store::kOrigin, base_layer))
      store::fail_missing_layer(base_layer);
    if (!made.durable) store::mark_unflushed(store, draft.path());
    launch.finished("make the socket and links");
  });
  isolation::Timeline& timeline = instance.running_.timelines.keeper;
  instance.send_prepare(made.from.empty(), request.certificates);
  instance.attach_network(std::move(secrets_fd));
  instance.running_.init.expect<Done>(wait_context());
  timeline.finished("prepare the files and the network");

  store::Sandboxes(store).publish(draft, made);
  timeline.finished("publish");
  undo.dismiss();
  instance.disk_.move_to(store::Sandboxes::path_of(made.id));
  return instance;
}

std::optional<Instance> Instance::adopt(const store::Store& store, Programs programs,
                                        const std::string& id) {
  const std::string path = store::Sandboxes::path_of(id);
  auto lock = Lock::try_acquire(store.fd(), path);
  records::SandboxRecord record = store::Sandboxes(store).get(id);
  if (!lock) return std::nullopt;
  store::clear_after_keeper(store, id);
  store::ensure_free_space(store);  // The keeper's socket and status marks need space.
  Instance instance(store, std::move(programs), std::move(record), path, std::move(*lock));
  instance.follows_crash_ = store::has_note_of_init(instance.folder());
  return instance;
}

WaitContext Instance::wait_context() { return {.deadline = deadline_after(60s)}; }

void Instance::mark_status(SandboxStatus status) const {
  const auto mark = [](SandboxStatus each) { return std::string(to_string(each)); };
  if (status != SandboxStatus::running)
    check_unless(EEXIST, ::mknodat(folder(), mark(status).c_str(), S_IFREG | 0600, 0),
                 "write to the store");
  for (const SandboxStatus other : kMarkedStatuses) {
    if (other != status)
      check_unless(ENOENT, ::unlinkat(folder(), mark(other).c_str(), 0), "write to the store");
  }
}

void Instance::start(Fd secrets_fd) {
  store::ensure_free_space(*store_);
  if (!record_.durable) {
    store::mark_unflushed(*store_, disk_.path());
    // The mark must be on disk before any write that it warns about.
    check(::fsync(folder()), "write to the store");
  }
  limiter_.emplace(record_.settings.limits, record_.id, folder());
  limiter().check_disk([this] { return disk_used(); });
  past_cpu_time_ = {};
  ScopeGuard undo([&] { stop(); });
  ensure_init();
  attach_network(std::move(secrets_fd));
  undo.dismiss();
}

void Instance::disown() {
  if (!record_.owner) return;
  records::SandboxRecord changed = record_;
  changed.owner.reset();
  // Only a durable sandbox flushes here, since a flush would take longer than the creation itself.
  store::Sandboxes(*store_).rewrite(changed, /*durably=*/record_.durable);
  record_.owner.reset();
}

void Instance::stop() {
  if (running_.process) {
    thaw();
    running_.init.queue(exec::Terminate{});
    running_.init.flush();
    wait_for(init_process(), POLLIN, {.deadline = deadline_after(kTerminateGrace)});
    end_init();
  }
  network_.reset();
  running_.network.reset();
  ipc_namespace_.reset();
  unmount_if_ended();
  limiter_.reset();
  store::clear_leaked_resources(folder());
  best_effort([&] {  // Otherwise the next keeper finds the note, and tries again.
    remove_unfinished_files();
    store::forget_init(folder());
  });
  store::sync_filesystem(*store_);
  store::mark_flushed(*store_, disk_.path());
  store::flush_queued(*store_);
}

void Instance::destroy() {
  end_init();
  store::Sandboxes(*store_).remove(record_.id);
  network_.reset();
  // The cgroups are removed now, so that nothing outside the store outlasts the call.
  if (limiter_ && !limiter_->resources().cgroups.empty())
    best_effort([&] { store::clear_leaked_resources(folder()); });
}

void Instance::ensure_init() {
  if (running_.process && !is_ready(init_process(), POLLIN)) return;
  end_init();
  launch_init(store::kBase);
}

// NOLINTNEXTLINE(misc-no-recursion)
void Instance::launch_init(const char* link) {
  unmount_if_ended();  // Otherwise the new init would hold the old mount and its layers too.
  best_effort([&] { remove_unfinished_files(); });
  store::ensure_free_space(*store_);
  isolation::Launch launch(programs_.init.get(), running_.network.get(), ipc_namespace_.get());
  launch_init(launch, link, [] {});
  ipc_namespace_.reset();
  if (!disk_.has_in_root(reserved_names_.journal())) return;
  // A freeze waits for init to undo a rename, so that this time does not count against a command.
  freeze();
  thaw();
}

// NOLINTNEXTLINE(misc-no-recursion): only when the layers have just been merged.
void Instance::launch_init(isolation::Launch& launch, const char* link,
                           const std::function<void()>& meanwhile) {
  store::note_init(folder(), launch.pid());
  isolation::LaunchPlan plan{disk_.prepare_overlay(link), limiter().resources(),
                             record_.settings.rename_assist};
  plan.overlay.durable = record_.durable;
  launch.finished("find the layers");
  launch.proceed(plan);
  meanwhile();
  has_unflushed_links_ = record_.durable;
  try {
    running_ = launch.finish();
    // This is sent along with the next message.
    running_.init.queue(exec::BeginInit{token_of(record_.id)});
    limiter().show_memory_usage_in(std::move(running_.memory_usage));
    if (disk_.is_current()) return;
    end_init();
  } catch (const Error&) {
    end_init();
    launch.abandon();
    if (disk_.is_current()) throw;
  }
  launch_init(link);
}

void Instance::flush_links() {
  if (!has_unflushed_links_) return;
  // The snapshot that the sandbox was created from may still be queued for a flush.
  store::list_folder(*store_, "unflushed").empty() ? store::sync_filesystem(*store_)
                                                   : store::flush_queued(*store_);
  has_unflushed_links_ = false;
}

void Instance::send_prepare(bool from_image, const std::string& certificates) {
  running_.init.send(exec::Prepare{from_image, record_.settings.cwd, record_.settings.user,
                                   network::resolver().address.text(), certificates},
                     {}, wait_context());
}

bool Instance::handle_notification(const Frame& frame) {
  if (frame.is<exec::Rebuilding>()) rebuilding_for_ = frame.as<exec::Rebuilding>().worker;
  if (frame.is<exec::Rebuilt>()) rebuilding_for_.reset();
  return frame.is<exec::Rebuilding>() || frame.is<exec::Rebuilt>();
}

void Instance::read_init_messages() {
  if (!running_.init) return;
  const bool is_open = running_.init.fill();
  while (const auto frame = running_.init.take()) handle_notification(*frame);
  if (!is_open) on_init_died();
}

void Instance::on_init_died() {
  if (running_.process) write_log("init ended unexpectedly, and with it every process inside");
  end_init();
}

void Instance::end_init() {
  if (!running_.process) return;
  isolation::kill_and_wait(running_.process);
  if (disk_.snapshotter() != nullptr) disk_.forget_live_snapshots();
  running_.process.reset();
  running_.init = {};
  is_frozen_ = false;
  rebuilding_for_.reset();
}

void Instance::unmount_if_ended() {
  if (running_.process) return;
  running_.root.reset();
  disk_.release();
}

std::string Instance::begin_transfer() {
  return *unfinished_.insert(reserved_names_.new_file()).first;
}

void Instance::end_transfer(const std::string& temporary, bool has_cleaned_up) {
  // If this fails, the name stays hidden from snapshots, and the file goes when init has ended.
  best_effort([&] {
    if (!has_cleaned_up) {
      disk_.remove_files([&](const std::string& name) { return name == temporary; },
                         running_.process ? running_.root.get() : -1);
    }
    unfinished_.erase(temporary);
  });
}

void Instance::remove_unfinished_files() {
  if (unfinished_.empty() && !follows_crash_) return;
  disk_.remove_files([&](const std::string& name) { return reserved_names_.has_file(name); }, -1);
  unfinished_.clear();
  follows_crash_ = false;
}

void Instance::freeze() {
  if (!running_.process || is_frozen_) return;
  try {
    running_.init.send(exec::Freeze{});
    // Init may first have to finish rebuilding a large directory.
    Frame answer = running_.init.receive();
    while (handle_notification(answer)) answer = running_.init.receive();
    answer.as<Done>();
    is_frozen_ = true;
  } catch (const Hangup&) {
    on_init_died();
  }
}

void Instance::thaw() {
  if (!std::exchange(is_frozen_, false)) return;
  running_.init.queue(exec::Thaw{});
  running_.init.flush();
}

void Instance::undo_unfinished_rename() {
  const bool is_stopped = !limiter_;
  if (is_stopped) {
    store::mark_unflushed(*store_, disk_.path());
    limiter_.emplace(Limits{}, record_.id, folder());
  }
  const ScopeGuard leave_as_it_was([&] {
    end_init();
    if (!is_stopped) return;
    limiter_.reset();
    store::flush_item(*store_, disk_.path());
  });
  launch_init(store::kBase);
}

void Instance::quiesce() {
  freeze();
  if (!running_.process) remove_unfinished_files();
  if (!disk_.has_in_root(reserved_names_.journal())) return;
  if (!running_.process) undo_unfinished_rename();
  if (!disk_.has_in_root(reserved_names_.journal())) return;
  fail(ErrorCode::exhausted,
       "the rename of a directory was cut short, and its files cannot be put back yet; free some "
       "disk space, and try again");
}

std::string Instance::seal() {
  disk_.require_room();
  quiesce();
  if (const auto proc = procfs()) {
    past_cpu_time_ += count_processes(*proc).cpu_time;
    ipc_namespace_ = try_open(AT_FDCWD, "/proc/" + std::to_string(running_.pid) + "/ns/ipc");
  }
  // Ending init ends every process, and no descriptor of a file is handed out, so nothing can
  // write.
  end_init();
  remove_unfinished_files();
  return disk_.seal();
}

std::optional<std::string> Instance::live_snapshot() {
  disk_.require_room();
  {
    const ScopeGuard carry_on([this, was_frozen = is_frozen_] {
      if (!was_frozen) thaw();
    });
    quiesce();
    const auto proc = procfs();
    if (!proc) return seal();
    const int root = running_.root.get();
    if (!disk_.copy_changes(find_open_files(*proc, stat_of(root).st_dev, disk_.upper()),
                            reserved_names_, root, folder()))
      return std::nullopt;
  }
  return disk_.commit_live_snapshot();
}

store::FilesHeld Instance::hold_files() {
  quiesce();
  return {disk_.top(),
          store::require_layer(*store_, disk_.path(), store::kOrigin),
          {unfinished_.begin(), unfinished_.end()}};
}

void Instance::roll_back(const std::string& layer) {
  const ScopeGuard drop_unused([&] { store::drop_link(*store_, disk_.path(), store::kNext); });
  store::ensure_free_space(*store_);
  disk_.add_layer(layer, store::kNext);
  if (const auto proc = procfs()) past_cpu_time_ += count_processes(*proc).cpu_time;
  end_init();
  ipc_namespace_.reset();

  // The snapshot may be another sandbox's, and lack this one's working directory or even its user.
  const bool is_stopped = !limiter_;
  if (is_stopped) limiter_.emplace(Limits{}, record_.id, folder());
  ScopeGuard end_temporary_init([&] {
    end_init();
    if (is_stopped) limiter_.reset();
  });
  launch_init(store::kNext);
  send_prepare(false);
  running_.init.expect<Done>(wait_context());

  if (record_.durable || is_stopped) store::sync_filesystem(*store_);
  store::promote_next(*store_, disk_.path(), store::kBase);
  if (!is_stopped) end_temporary_init.dismiss();
  store::forget_interruption(*store_, disk_.path());
  if (record_.durable || is_stopped) store::flush_item(*store_, disk_.path());
  limiter().check_disk([this] { return disk_used(); }, /*at_once=*/true);
}

std::optional<Procfs> Instance::procfs() const {
  Fd dir = running_.process ? try_open(running_.root.get(), "proc",
                                       {O_RDONLY | O_DIRECTORY, 0, RESOLVE_NO_SYMLINKS})
                            : Fd();
  // Once init has died, what is at that path is a folder of the sandbox's own making.
  if (!dir || stat_of(dir.get()).st_dev == stat_of(running_.root.get()).st_dev) return std::nullopt;
  return Procfs(std::move(dir));
}

std::uint64_t Instance::disk_used() const {
  const auto proc = procfs();
  return disk_.bytes_changed() +
         (proc ? bytes_in_deleted_files(*proc, stat_of(running_.root.get()).st_dev) : 0);
}

Usage Instance::usage() const {
  Usage usage;
  if (const auto proc = procfs()) {
    usage = count_processes(*proc);
    usage.memory = measure_memory(*proc).bytes;
  }
  usage.disk = disk_used();
  if (limiter_) {
    usage.cpu_time += past_cpu_time_;
    usage.memory_kills = limiter_->memory_kills();
    usage.enforcement = limiter_->enforcement();
  }
  return usage;
}

}  // namespace sandfork::keeper
