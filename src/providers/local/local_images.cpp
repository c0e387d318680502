#include "providers/local/local_images.hpp"

#include "base/errors.hpp"
#include "base/text.hpp"
#include "images/default_image.hpp"
#include "images/protocol.hpp"
#include "providers/local/helper_process.hpp"
#include "store/catalog.hpp"

namespace sandfork::local_provider {
namespace {

store::ImageRecord await_image(HelperProcess& helper, const Patience& patience,
                               const OnProgress& on_progress) {
  const std::string record = helper.await<images::Imported>(patience, on_progress).record;
  return store::from_text<store::ImageRecord>(record, "the new image");
}

}  // namespace

store::ImageRecord resolve_image(const store::Store& store, const std::string& reference,
                                 const Patience& patience, const OnProgress& on_progress) {
  auto image = store::Images(store).find(reference);
  if (reference == images::kDefaultImage && images::needs_building(image)) {
    HelperProcess helper = HelperProcess::start_image_helper(store);
    helper.channel().send(images::BuildDefault{});
    return await_image(helper, patience, on_progress);
  }
  if (!image && store::Snapshots(store).resolve(reference)) {
    fail(ErrorCode::not_found, quote(reference) + " is a snapshot, not an image; use --from");
  }
  if (!image) {
    fail(ErrorCode::not_found, "there is no image " + quote(reference) +
                                   "; `sandfork image import` makes one of a root filesystem tar");
  }
  return std::move(*image);
}

store::ImageRecord import_image(const store::Store& store, const Fd& archive,
                                const std::string& path, const std::string& name,
                                const TaskOptions& options) {
  HelperProcess helper = HelperProcess::start_image_helper(store);
  helper.channel().send(images::Import{name, path}, {archive.get()});
  return await_image(helper, {.stop = options.stop}, options.on_progress);
}

Image to_image(const store::ImageRecord& record) {
  return {.id = record.id,
          .name = record.name,
          .digest = record.digest,
          .recipe = record.recipe,
          .size = record.size,
          .created = record.created};
}

}  // namespace sandfork::local_provider
