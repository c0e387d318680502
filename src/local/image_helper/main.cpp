// The image helper. It alone links libarchive, which is slow to load.
#include <unistd.h>

#include "api/values/template_name.hpp"
#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "local/common/isolation/outer_namespace.hpp"
#include "local/common/store/catalog.hpp"
#include "local/common/store/layers.hpp"
#include "local/image_helper/build.hpp"
#include "local/image_helper/import.hpp"
#include "local/image_helper/protocol.hpp"
#include "local/image_helper/recipe.hpp"
#include "local/image_helper/registry.hpp"
#include "local/image_helper/shipping.hpp"
#include "local/image_helper/snapshot_archive.hpp"
#include "local/image_helper/turn.hpp"

namespace sandfork::images {
namespace {

using store::Reporter;

records::ImageRecord build_default(const store::Store& store, const std::string& own_path,
                                   const std::string& name, Reporter& reporter) {
  const Lock lock = await_turn(store, "images",
                               "Waiting for another process to build the default image", reporter);
  const auto existing = store::Images(store).find(name);
  if (existing && !needs_building(existing)) return *existing;

  const NodeSource source = available_node_source();
  const Fd archive = open_at(store.fd(), "drafts", {.flags = O_RDWR | O_TMPFILE, .mode = 0600});
  run_recipe(split_path(own_path).parent + "/build-default-image", name, source, archive.get(),
             reporter);
  check(::lseek(archive.get(), 0, SEEK_SET), "read the built image");
  isolation::continue_in_outer_namespace(store.ids());
  return import_image(store, archive.get(), "the built image", describe_default_image(name, source),
                      reporter);
}

void export_snapshot(const store::Store& store, const ExportSnapshot& request, const Fd& file,
                     Reporter& reporter) {
  const store::Stack stack =
      store::pin_stack(store, store::require_layer(store, store::Snapshots::path_of(request.id)));
  const store::Stack earlier =
      request.since.empty() ? store::Stack() : store::pin_stack(store, request.since);
  const store::View since(earlier);
  records::SnapshotRecord record = store::Snapshots(store).get(request.id);
  const std::string notice = records::withhold_variables(record.settings, request.with_env);
  if (!notice.empty()) reporter.notice(notice);
  // A template's name is a hash that covers the values of its variables.
  if (record.name.starts_with(kTemplatePrefix) || record.name.starts_with(kFailurePrefix))
    record.name.clear();
  std::size_t total = 0;
  write_snapshot_archive(
      record, store::View(stack), earlier.empty() ? nullptr : &since, [&](std::string_view bytes) {
        write_all(file.get(), bytes, request.path);
        total += bytes.size();
        reporter.step_if_slow("Exporting the snapshot: " + std::to_string(total >> 20U) + " MiB");
      });
}

void serve(const std::string& own_path, Channel& client, const store::Store& store) {
  Reporter reporter(client);
  const auto answer = [&](const auto& record) { client.send(Imported{records::to_text(record)}); };
  const Frame frame = client.receive();
  if (frame.is<BuildDefault>()) {
    answer(build_default(store, own_path, frame.as<BuildDefault>().name, reporter));
  } else if (frame.is<Pull>()) {
    answer(pull(store, frame.as<Pull>(), reporter));
  } else if (frame.is<Push>()) {
    client.send(Pushed{push(store, frame.as<Push>(), reporter)});
  } else if (frame.is<Ship>()) {
    client.send(Shipped{ship(store, frame.as<Ship>(), reporter).text()});
  } else if (frame.is<Fetch>()) {
    fetch(store, frame.as<Fetch>().id, reporter);
    client.send(Done{});
  } else if (frame.is<Save>()) {
    client.send(Done{}, {save(store, frame.as<Save>(), reporter).get()});
  } else if (frame.is<Build>()) {
    answer(build(store, frame.as<Build>(), reporter));
  } else {
    isolation::continue_in_outer_namespace(store.ids());
    const Fd file = client.take_fd();
    if (frame.is<ExportSnapshot>()) {
      export_snapshot(store, frame.as<ExportSnapshot>(), file, reporter);
      client.send(Done{});
    } else if (frame.is<ImportSnapshot>()) {
      answer(import_snapshot(store, file.get(), frame.as<ImportSnapshot>(), reporter));
    } else {
      const auto request = frame.as<Import>();
      answer(import_image(store, file.get(), request.path, {.name = request.name, .user = "root"},
                          reporter));
    }
  }
}

}  // namespace
}  // namespace sandfork::images

int main(int /*argc*/, char** argv) {
  using namespace sandfork;
  return store::run_helper(
      [&](Channel& client, const store::Store& store) { images::serve(argv[0], client, store); });
}
