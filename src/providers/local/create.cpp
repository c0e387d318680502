#include "providers/local/create.hpp"

#include <unistd.h>

#include "base/errors.hpp"
#include "base/process.hpp"
#include "images/default_image.hpp"
#include "keeper/protocol.hpp"
#include "providers/local/helper_process.hpp"
#include "providers/local/local_images.hpp"
#include "store/catalog.hpp"

namespace sandfork::local_provider {
namespace {

struct Origin {
  store::Settings settings;
  std::string snapshot;
  std::string layer;
};

template <class Record>
std::string layer_of(const store::Store& store, const Record& record) {
  auto layer = store::base_of(store, store::Catalog<Record>::path_of(record.id));
  if (!layer) store::Catalog<Record>(store).fail_not_found(record.id);
  return std::move(*layer);
}

Origin find_origin(const store::Store& store, const CreateOptions& options,
                   const Patience& patience) {
  if (options.from) {
    const auto snapshot = store::Snapshots(store).get(options.from->id_or_name);
    return {snapshot.settings, snapshot.id, layer_of(store, snapshot)};
  }
  const auto image =
      resolve_image(store, options.image.value_or(std::string(images::kDefaultImage)), patience,
                    options.on_progress);
  return {{.image = image.name, .user = image.user, .env = image.env}, "", layer_of(store, image)};
}

store::Settings overridden(store::Settings settings, const CreateOptions& options) {
  if (options.cwd) settings.cwd = *options.cwd;
  if (!options.user.empty()) settings.user = options.user;
  if (options.network) settings.network = *options.network;
  for (const auto& [name, value] : options.env) settings.env[name] = value;
  return settings;
}

store::ProcessIdentity this_process() {
  const pid_t pid = ::getpid();
  const auto status = process_status(pid);
  if (!status) fail(ErrorCode::unsupported, "/proc is not mounted for this process's namespace");
  return {boot_id(), pid, status->started};
}

}  // namespace

store::SandboxRecord create_in_store(const store::Store& store, const CreateOptions& options) {
  const Patience patience{deadline_after(options.timeout), options.stop};
  store::Sandboxes(store).require_free_name(options.name);
  const Origin origin = find_origin(store, options, patience);

  HelperProcess keeper = HelperProcess::start_keeper(store);
  store::SandboxRecord record{.id = store::Sandboxes::new_id(),
                              .name = options.name,
                              .created = std::chrono::system_clock::now(),
                              .from = origin.snapshot,
                              .settings = overridden(origin.settings, options),
                              .labels = options.labels,
                              .durable = options.durable};
  if (!options.detached) record.owner = this_process();
  keeper.channel().send(keeper::Create{store::to_text(record), origin.layer});
  try {
    keeper.receive_until(patience, [](const Frame& frame) {
      frame.as<Done>();
      return true;
    });
  } catch (const Error&) {
    // The keeper may have finished just as we gave up. Our caller then destroys the sandbox.
    const bool gave_up = has_passed(patience.deadline) || options.stop.stop_requested();
    if (!gave_up || !store::Sandboxes(store).resolve(record.id)) throw;
  }
  return record;
}

}  // namespace sandfork::local_provider
