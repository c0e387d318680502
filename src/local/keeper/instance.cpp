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

Instance Instance::create(const store::Store& store, Programs programs,
                          records::SandboxRecord record, isolation::Launch& launch,
                          const CreateSteps& steps) {
  set_log_subject(record.id);
  launch.note_mapped_ids();
  store::Draft draft(store, record.id);
  Instance instance(store, std::move(programs), std::move(record), draft.path(), draft.take_lock());
  records::SandboxRecord& made = instance.record_;
  // Init must end before the draft and the cgroups, which it uses, are removed.
  ScopeGuard undo([&] {
    launch.abandon();
    instance.end_init();
  });
  instance.limiter_.emplace(made.settings.limits, made.id, instance.folder());
  instance.begin_launch(launch);
  launch.finished("make cgroups");
  std::optional<store::LayerDraft> layer(std::in_place, store);
  steps.on_folder(instance.folder());
  launch.finished("make a layer and the socket");
  if (steps.is_ahead) {
    instance.finish_launch(launch);
    instance.await_init();
  }

  CreateRequest request = steps.take_request();
  const std::string& base_layer = request.message.base_layer;
  if (steps.is_ahead)
    made = records::from_text<records::SandboxRecord>(request.message.record, made.id);
  instance.disk_.add_layer(*layer, base_layer, store::kBase);
  layer.reset();
  isolation::Overlay overlay = instance.disk_.prepare_overlay(store::kBase, steps.on_copied);
  if (!steps.is_ahead) {
    launch.finished("find the layers");
    instance.finish_launch(launch);
  }
  isolation::Timeline& timeline = instance.running_.timelines.keeper;
  instance.mount_root(std::move(overlay), store::kBase);
  timeline.finished("mount the overlay");
  instance.send_prepare(made.from.empty(), request);
  if (!store::add_link(store, draft.path(), store::kOrigin, base_layer))
    store::fail_missing_layer(base_layer);
  if (!made.durable) store::mark_unflushed(store, draft.path());
  instance.attach_network(std::move(request.secrets));
  timeline.finished("make the links and the network");
  instance.await_init();
  instance.running_.init.expect<Done>(wait_context());
  timeline.finished("wait for init to prepare the files");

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
  unmount_if_unused();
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
  if (running_.process && is_ready(init_process(), POLLIN)) end_init();
  if (!is_occupied_) occupy(store::kBase);
}

void Instance::occupy(const char* link) {
  ScopeGuard undo([&] { end_init(); });
  unmount_if_unused();  // Otherwise a new init would hold the old mount and its layers too.
  best_effort([&] { remove_unfinished_files(); });
  store::ensure_free_space(*store_);
  std::optional<isolation::Launch> launch;
  if (!running_.process) {
    launch.emplace(programs_.init.get(), running_.network.get()).note_mapped_ids();
    begin_launch(*launch);
  }
  isolation::Overlay overlay = disk_.prepare_overlay(link);
  if (launch) finish_launch(*launch);
  mount_root(std::move(overlay), link);
  await_init();
  undo.dismiss();
  if (!disk_.has_in_root(reserved_names_.journal())) return;
  // A freeze waits for init to undo a rename, so that this time does not count against a command.
  freeze();
  thaw();
}

void Instance::begin_launch(isolation::Launch& launch) {
  launch.proceed({limiter().resources(), record_.settings.rename_assist});
  store::note_init(folder(), launch.pid());
}

void Instance::finish_launch(isolation::Launch& launch) {
  running_ = launch.finish();
  is_init_starting_ = true;
  limiter().show_memory_usage_in(std::move(running_.memory_usage));
}

void Instance::await_init() {
  if (!std::exchange(is_init_starting_, false)) return;
  running_.init.expect<Done>(wait_context());
  running_.timelines.init.finished("load seccomp, and run init's program");
}

void Instance::mount_root(isolation::Overlay overlay, const char* link) {
  // A merge can move a layer between the moment that it is pinned and the mount.
  for (;; overlay = disk_.prepare_overlay(link)) {
    overlay.durable = record_.durable;
    try {
      overlay_ = isolation::attach_overlay(running_.mounts.get(), overlay);
    } catch (const Error&) {
      if (disk_.is_current()) throw;
    }
    if (overlay_.root && disk_.is_current()) break;
    unmount_if_unused();
  }
  is_occupied_ = true;
  has_unflushed_links_ = record_.durable;
  // This is sent along with the next message.
  running_.init.queue(exec::EnterRoot{token_of(record_.id)}, {overlay_.root.get()});
}

void Instance::vacate() {
  if (!is_occupied_) return;
  thaw();
  if (disk_.snapshotter() != nullptr) disk_.forget_live_snapshots();
  ask_init(exec::EndProcesses{});
  is_occupied_ = false;
}

void Instance::flush_links() {
  if (!has_unflushed_links_) return;
  // The snapshot that the sandbox was created from may still be queued for a flush.
  store::flush_queued(*store_, store::SyncFilesystem::always);
  has_unflushed_links_ = false;
}

void Instance::send_prepare(bool from_image, const CreateRequest& request) {
  running_.init.send(exec::Prepare{from_image, record_.settings.cwd, record_.settings.user,
                                   network::resolver().address.text(), request.message.certificates,
                                   request.message.certificate_hashes},
                     {request.certificates.get()}, wait_context());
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
  is_frozen_ = is_occupied_ = is_init_starting_ = false;
  rebuilding_for_.reset();
}

void Instance::unmount_if_unused() {
  overlay_.scratch_namespace.reset();
  if (is_occupied_) return;
  if (Fd root = std::move(overlay_.root); root && running_.process) {
    const bool is_detached = succeeds([&] {
      isolation::detach_overlay(running_.mounts.get());
      // Init lets go last, so the kernel frees the overlay's caches in init's time and not in ours.
      root.reset();
      running_.init.send(exec::LeaveRoot{});
      disk_.discard_work_folder();
    });
    if (!is_detached) end_init();
  }
  if (!running_.process) {
    running_.mounts.reset();
    running_.proc.reset();
  }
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
                         is_occupied_ ? overlay_.root.get() : -1);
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

template <wire::Message M>
void Instance::ask_init(const M& request) {
  try {
    running_.init.send(request);
    // Init may first have to finish rebuilding a large directory.
    Frame answer = running_.init.receive();
    while (handle_notification(answer)) answer = running_.init.receive();
    answer.as<Done>();
  } catch (const Hangup&) {
    on_init_died();
  }
}

void Instance::freeze() {
  if (!is_occupied_ || is_frozen_) return;
  ask_init(exec::Freeze{});
  is_frozen_ = is_occupied_;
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
  occupy(store::kBase);
}

void Instance::quiesce() {
  freeze();
  if (!is_occupied_) remove_unfinished_files();
  if (!disk_.has_in_root(reserved_names_.journal())) return;
  if (!is_occupied_) undo_unfinished_rename();
  if (!disk_.has_in_root(reserved_names_.journal())) return;
  fail(ErrorCode::exhausted,
       "the rename of a directory was cut short, and its files cannot be put back yet; free some "
       "disk space, and try again");
}

std::string Instance::seal() {
  disk_.require_room();
  // No descriptor of a file is ever handed out, so with no process left, nothing can write.
  vacate();
  // The kernel logs a warning if a restore mounts the layer before init has let go of it.
  if (running_.process) unmount_if_unused();
  quiesce();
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
    if (!proc || !is_occupied_) return seal();
    const int root = overlay_.root.get();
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

  // The snapshot may be another sandbox's, and lack this one's working directory or even its user.
  const bool is_stopped = !limiter_;
  if (is_stopped) limiter_.emplace(Limits{}, record_.id, folder());
  ScopeGuard end_temporary_init([&] {
    end_init();
    if (is_stopped) limiter_.reset();
  });
  occupy(store::kNext);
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
  return running_.process ? std::optional(Procfs(duplicate(running_.proc.get()))) : std::nullopt;
}

std::uint64_t Instance::disk_used() const {
  const auto proc = is_occupied_ ? procfs() : std::nullopt;
  return disk_.bytes_changed() +
         (proc ? bytes_in_deleted_files(*proc, stat_of(overlay_.root.get()).st_dev) : 0);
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
