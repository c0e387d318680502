#include "local/image_helper/registry.hpp"

#include "api/values/image_name.hpp"
#include "base/ids.hpp"
#include "base/sys/remove_tree.hpp"
#include "local/common/isolation/outer_namespace.hpp"
#include "local/common/store/catalog.hpp"
#include "local/common/store/layers.hpp"
#include "local/image_helper/image_draft.hpp"
#include "local/image_helper/layout.hpp"
#include "local/image_helper/skopeo.hpp"
#include "local/image_helper/tool.hpp"

namespace sandfork::images {
namespace {

records::ImageRecord describe(const store::Store& store, const Push& request,
                              store::Reporter& reporter) {
  if (!request.is_snapshot) return store::Images(store).get(request.id);
  records::SnapshotRecord snapshot = store::Snapshots(store).get(request.id);
  records::Settings& settings = snapshot.settings;
  const std::string notice = records::withhold_variables(settings, request.with_env);
  if (!notice.empty()) reporter.notice(notice);
  return {.name = snapshot.id,
          .created = snapshot.created,
          .user = settings.user,
          .env = settings.all_env(),
          .working_dir = settings.cwd};
}

void lay_out(const store::Store& store, const Push& request, const store::Draft& layout,
             store::Reporter& reporter) {
  require_tool("skopeo", "copying an image");
  isolation::run_in_outer_namespace(store.ids(), [&] {
    const std::string item = request.is_snapshot ? store::Snapshots::path_of(request.id)
                                                 : store::Images::path_of(request.id);
    write_layout(layout.fd(), describe(store, request, reporter),
                 store::pin_stack(store, store::require_layer(store, item)), reporter);
  });
}

}  // namespace

records::ImageRecord pull(const store::Store& store, const Pull& request,
                          store::Reporter& reporter) {
  const RemoteImage remote = RemoteImage::parse(request.name);
  const std::string source = "docker://" + remote.text();
  reporter.step("Asking " + remote.registry + " for " + request.name);
  auto [image, diff_ids] = ImageConfig::parse(
      skopeo({"inspect", "--config", "--raw", tls_flag("", remote), source}, remote, reporter));
  const auto old = store::Images(store).find(request.name);
  image.name = request.name;
  image.origin = Image::Origin::pulled;
  image.is_cached = request.is_cached && (!old || old->is_cached);
  if (old && old->digest == image.digest && old->is_cached == image.is_cached) return *old;

  ImageDraft draft(store, std::move(image), std::move(diff_ids));
  const store::Draft layout(store, random_id("pull"));
  const bool downloads = draft.lacks_layers();
  if (downloads) {
    draft.mark_unwanted(layout.fd());
    download(remote, layout, "", "Pulling " + request.name, reporter);
  }
  isolation::continue_in_outer_namespace(store.ids());
  if (downloads)
    draft.add_layers(layout.fd(), read_manifest(layout.fd(), request.name).layers, reporter);
  empty_folder(layout.fd());
  return draft.publish(reporter);
}

std::string push(const store::Store& store, const Push& request, store::Reporter& reporter) {
  const RemoteImage remote = RemoteImage::parse(request.reference);
  const store::Draft layout(store, random_id("push"));
  lay_out(store, request, layout, reporter);
  return upload(layout, remote, {}, reporter);
}

Fd save(const store::Store& store, const Save& request, store::Reporter& reporter) {
  const store::Draft layout(store, random_id("save"));
  lay_out(store, {request.id}, layout, reporter);
  skopeo({"copy", "--quiet", "oci:" + layout.path(),
          "docker-archive:" + layout.path() + "/saved.tar:" + request.tag},
         {}, reporter);
  return open_at(layout.fd(), "saved.tar");
}

}  // namespace sandfork::images
