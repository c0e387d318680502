#include "providers/local/create.hpp"

#include <unistd.h>

#include "base/certificates.hpp"
#include "base/errors.hpp"
#include "images/default_image.hpp"
#include "keeper/protocol.hpp"
#include "network/host_side.hpp"
#include "network/layout.hpp"
#include "providers/common/records.hpp"
#include "providers/local/helper_process.hpp"
#include "providers/local/local_images.hpp"
#include "providers/local/local_snapshots.hpp"
#include "store/catalog.hpp"
#include "store/layers.hpp"

namespace sandfork::local_provider {
namespace {

struct Origin {
  store::Settings settings;
  std::string snapshot;
  std::string layer;
};

Origin find_origin(const store::Store& store, const CreateOptions& options,
                   const Patience& patience) {
  if (options.from) {
    auto [snapshot, layer] =
        open_snapshot(store, options.from->id_or_name, patience, options.on_progress);
    return {std::move(snapshot.settings), std::move(snapshot.id), std::move(layer)};
  }
  const auto image =
      resolve_image(store, options.image.value_or(std::string(images::kDefaultImage)),
                    options.pull_policy, patience, options.on_progress);
  return {{.image = image.name,
           .user = image.user,
           .env = image.env,
           .network = {NetworkMode::allow_all},
           .image_env = image.env},
          "",
          store::require_layer(store, store::Images::path_of(image.id))};
}

}  // namespace

store::SandboxRecord create_in_store(const store::Store& store, const CreateOptions& options) {
  const Patience patience{deadline_after(options.timeout), options.stop};
  store::Sandboxes(store).require_free_name(options.name);
  // Before an image may be built, so that the user need not wait for that to hear of a mistake.
  if (options.secrets) network::read_host_side(*options.secrets);
  HelperProcess keeper = HelperProcess::start_keeper(store);  // It loads while we read.
  const std::string certificates = options.trust_host_ca ? host_certificates() : "";
  const Origin origin = find_origin(store, options, patience);
  store::Settings settings = providers::overridden(origin.settings, options);
  if (network::is_open(settings.network) || !settings.secrets.empty())
    network::require_usable_proxies();
  const Fd envelope = network::seal(network::read_host_side(settings.secrets));

  store::SandboxRecord record{.id = store::Sandboxes::new_id(),
                              .name = options.name,
                              .created = std::chrono::system_clock::now(),
                              .from = origin.snapshot,
                              .settings = std::move(settings),
                              .labels = options.labels,
                              .durable = options.durable,
                              .idle = options.idle};
  if (!options.detached) record.owner = identify(::getpid());
  keeper.channel().send(keeper::Create{store::to_text(record), origin.layer, certificates},
                        {envelope.get()});
  try {
    keeper.await<Done>(patience, options.on_progress);
  } catch (const Error&) {
    // The keeper may have finished just as we gave up. Our caller then destroys the sandbox.
    const bool gave_up = has_passed(patience.deadline) || options.stop.stop_requested();
    if (!gave_up || !store::Sandboxes(store).resolve(record.id)) throw;
  }
  return record;
}

}  // namespace sandfork::local_provider
