#include "keeper/instance.hpp"

#include <unistd.h>

#include <utility>

#include "base/errors.hpp"
#include "base/files.hpp"
#include "base/remove_tree.hpp"
#include "base/replacement.hpp"
#include "init/protocol.hpp"
#include "store/layers.hpp"

namespace sandfork::keeper {
namespace {

using namespace std::chrono_literals;

constexpr auto kTerminateGrace = 2s;
constexpr const char* kWorkFolder = "work";

}  // namespace

Instance::Instance(const store::Store& store, Fd init_program, store::SandboxRecord record,
                   std::string path, Lock lock)
    : store_(&store),
      init_program_(std::move(init_program)),
      record_(std::move(record)),
      path_(std::move(path)),
      lock_(std::move(lock)),
      folder_(open_dir(store.fd(), path_)) {}

Instance Instance::create(const store::Store& store, Fd init_program, store::SandboxRecord record,
                          const std::string& base_layer,
                          const std::function<void(int)>& on_folder) {
  store::Draft draft(store, record.id);
  Instance instance(store, std::move(init_program), std::move(record), draft.path(),
                    Lock::acquire(draft.fd(), "."));
  const store::SandboxRecord& made = instance.record_;
  store::LayerDraft layer(store);
  if (!layer.stand_on(base_layer)) {
    fail(ErrorCode::not_found,
         "the image or snapshot was deleted as the sandbox was being created");
  }
  layer.publish_under(draft);
  instance.layer_ = layer.id();

  ScopeGuard undo([&] { instance.end_init(); });
  instance.launch_init();
  instance.tell_init(init::Prepare{made.from.empty(), made.settings.cwd, made.settings.user});
  on_folder(instance.folder());
  instance.running_.init.expect<Done>(patience());

  store::Sandboxes(store).publish(draft, made);
  undo.dismiss();
  instance.path_ = store::Sandboxes::path_of(made.id);
  if (made.durable) store::flush(store);
  return instance;
}

std::optional<Instance> Instance::adopt(const store::Store& store, Fd init_program,
                                        const std::string& id) {
  const store::Sandboxes sandboxes(store);
  const std::string path = store::Sandboxes::path_of(id);
  const Fd folder = open_if_exists(store.fd(), path);
  if (!folder) sandboxes.fail_not_found(id);
  auto lock = Lock::try_acquire(folder.get(), ".");
  if (!lock) return std::nullopt;
  Instance instance(store, std::move(init_program), sandboxes.get(id), path, std::move(*lock));
  instance.layer_ = store::base_of(store, path).value_or("");
  return instance;
}

Patience Instance::patience() { return {.deadline = deadline_after(60s)}; }

void Instance::move_to_new_layer() {
  store::LayerDraft layer(*store_);
  if (!layer.stand_on(layer_)) store::fail_missing_layer(layer_);
  layer.publish(record_.id);
  std::string other = layer.id();
  // Lets go of the new layer on failure, and of the old one, which the new one holds, on success.
  const ScopeGuard release([&] { store::release_layer(*store_, other, record_.id); });
  Replacement base(folder(), "base");
  check(::symlinkat(other.c_str(), folder(), base.temporary()), "write to the store");
  base.commit();
  std::swap(layer_, other);
  if (record_.durable) store::flush(*store_);
}

void Instance::ensure_init() {
  if (running_.process && !is_ready(init_process(), POLLIN)) return;
  end_init();
  unmount_if_ended();
  remove_tree(folder(), kWorkFolder);  // A volatile mount's cannot be used twice.
  if (store::is_sealed(*store_, layer_)) move_to_new_layer();
  launch_init();
}

void Instance::launch_init() {
  runtime::Overlay overlay{.upper = store::tree_path(layer_),
                           .work = path_ + "/" + kWorkFolder,
                           .durable = record_.durable};
  for (const std::string& layer : store::layer_stack(*store_, layer_)) {
    if (layer != layer_) overlay.lower.push_back(store::tree_path(layer));
  }
  check(::mkdirat(folder(), kWorkFolder, 0700), "write to the store");
  running_ = runtime::launch({overlay, init_program_.get(), running_.network.get()});
}

void Instance::terminate() {
  if (!running_.process) return;
  running_.init.queue(init::Terminate{});
  running_.init.flush();
  wait_for(init_process(), POLLIN, {.deadline = deadline_after(kTerminateGrace)});
  end_init();
}

void Instance::end_init() {
  if (!running_.process) return;
  runtime::kill_and_wait(running_.process);
  running_.process.reset();
  running_.init = {};
}

void Instance::unmount_if_ended() {
  if (!running_.process) running_.root.reset();
}

store::SnapshotRecord Instance::snapshot(const std::string& name) {
  const store::Snapshots snapshots(*store_);
  snapshots.require_free_name(name);
  if (store::layer_stack(*store_, layer_).size() > runtime::kMaxLayers) {
    fail(ErrorCode::exhausted,
         "cannot snapshot: the sandbox already stands on " + std::to_string(runtime::kMaxLayers) +
             " layers, which is the kernel's limit; copy its files to a new sandbox");
  }
  // With init the last process goes, and we hand out no descriptor of a file: nothing can write
  // now.
  end_init();
  if (!store::is_sealed(*store_, layer_)) store::seal_layer(*store_, layer_);

  const store::SnapshotRecord snapshot{.id = store::Snapshots::new_id(),
                                       .name = name,
                                       .created = std::chrono::system_clock::now(),
                                       .source = record_.id,
                                       .settings = record_.settings};
  store::Draft draft(*store_, snapshot.id);
  if (!draft.stand_on(layer_)) store::fail_missing_layer(layer_);
  snapshots.publish(draft, snapshot);
  best_effort([&] { store::queue_flush(*store_, snapshot.id); });  // For its record.
  return snapshot;
}

void Instance::destroy() {
  end_init();
  store::Sandboxes(*store_).remove(record_.id);
}

}  // namespace sandfork::keeper
