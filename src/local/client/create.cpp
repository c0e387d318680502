#include "local/client/create.hpp"

#include <unistd.h>

#include "api/records/conversions.hpp"
#include "api/values/network_layout.hpp"
#include "base/errors.hpp"
#include "base/net/certificates.hpp"
#include "local/client/helper_process.hpp"
#include "local/client/local_images.hpp"
#include "local/client/local_snapshots.hpp"
#include "local/common/network/host_side.hpp"
#include "local/common/store/catalog.hpp"
#include "local/common/store/default_image.hpp"
#include "local/common/store/layers.hpp"
#include "local/keeper/protocol.hpp"

namespace sandfork::local_provider {
namespace {

struct Origin {
  records::Settings settings;
  std::string snapshot;
  std::string layer;
};

Origin find_origin(const store::Store& store, const CreateOptions& options,
                   const WaitContext& wait_context) {
  if (options.from) {
    auto [snapshot, layer] =
        open_snapshot(store, options.from->id_or_name, wait_context, options.on_progress);
    return {std::move(snapshot.settings), std::move(snapshot.id), std::move(layer)};
  }
  const auto image =
      resolve_image(store, options.image.value_or(std::string(images::kDefaultImage)),
                    options.pull_policy, wait_context, options.on_progress);
  return {{.image = image.name,
           .user = image.user,
           .env = image.env,
           .network = {NetworkMode::allow_all},
           .image_env = image.env},
          "",
          store::require_layer(store, store::Images::path_of(image.id))};
}

}  // namespace

records::SandboxRecord create_in_store(const store::Store& store, const CreateOptions& options) {
  const WaitContext wait_context{deadline_after(options.timeout), options.stop};
  store::Sandboxes(store).require_free_name(options.name);
  // Before an image may be built, so that the user need not wait for that to hear of a mistake.
  if (options.secrets) network::read_host_side(*options.secrets);
  HelperProcess keeper = HelperProcess::start_keeper(store);  // It loads while we read.
  const std::string certificates = options.trust_host_ca ? host_certificates() : "";
  const Origin origin = find_origin(store, options, wait_context);
  records::Settings settings = records::overridden(origin.settings, options);
  if (network::is_open(settings.network) || !settings.secrets.empty())
    network::require_usable_proxies();
  const Fd envelope = network::seal(network::read_host_side(settings.secrets));

  records::SandboxRecord record{.id = store::Sandboxes::new_id(),
                                .name = options.name,
                                .created = std::chrono::system_clock::now(),
                                .from = origin.snapshot,
                                .settings = std::move(settings),
                                .labels = options.labels,
                                .durable = options.durable,
                                .idle = options.idle};
  if (!options.detached) record.owner = identify(::getpid());
  keeper.channel().send(keeper::Create{records::to_text(record), origin.layer, certificates},
                        {envelope.get()});
  try {
    keeper.await<Done>(wait_context, options.on_progress);
  } catch (const Error&) {
    // The keeper may have finished just as we gave up. Our caller then destroys the sandbox.
    const bool gave_up = has_passed(wait_context.deadline) || options.stop.stop_requested();
    if (!gave_up || !store::Sandboxes(store).resolve(record.id)) throw;
  }
  return record;
}

}  // namespace sandfork::local_provider
