#include "local/client/local_images.hpp"

#include "api/values/dockerfile.hpp"
#include "api/values/image_name.hpp"
#include "api/values/validate.hpp"
#include "base/errors.hpp"
#include "base/ids.hpp"
#include "base/net/certificates.hpp"
#include "base/text/strings.hpp"
#include "local/client/helper_process.hpp"
#include "local/client/host.hpp"
#include "local/client/local_snapshots.hpp"
#include "local/common/store/catalog.hpp"
#include "local/common/store/default_image.hpp"
#include "local/common/store/durability.hpp"
#include "local/common/store/layers.hpp"
#include "local/image_helper/protocol.hpp"

namespace sandfork::local_provider {
namespace {

template <wire::Message M>
records::ImageRecord make_image(const store::Store& store, const M& request,
                                const WaitContext& wait_context, const OnProgress& on_progress,
                                std::initializer_list<int> fds = {}) {
  const auto made =
      ask_image_helper<images::Imported>(store, request, wait_context, on_progress, fds);
  return records::from_text<records::ImageRecord>(made.record, "the new image");
}

records::ImageRecord pull(const store::Store& store, const images::Pull& request,
                          const WaitContext& wait_context, const OnProgress& on_progress) {
  return trying_to("pull " + quote(request.name),
                   [&] { return make_image(store, request, wait_context, on_progress); });
}

}  // namespace

std::string stored_name(const std::string& reference) {
  return images::with_default_tag(short_image_name(reference));
}

records::ImageRecord resolve_image(const store::Store& store, const std::string& reference,
                                   PullPolicy policy, const WaitContext& wait_context,
                                   const OnProgress& on_progress) {
  const std::string name = stored_name(reference);
  auto image = store::Images(store).find(name);
  if (images::is_default_image(name) && images::needs_building(image))
    return make_image(store, images::BuildDefault{name}, wait_context, on_progress);
  // No registry's image replaces one that was made here, unless it is pulled by name.
  const bool can_move = image && image->origin == Image::Origin::pulled && !is_id(name) &&
                        name.find('@') == std::string::npos;
  if (image && (policy != PullPolicy::always || !can_move)) return std::move(*image);
  if (!image && store::Snapshots(store).resolve(reference)) {
    fail(ErrorCode::not_found, quote(reference) + " is a snapshot, not an image; use --from");
  }
  if (is_id(name)) store::Images(store).fail_not_found(name);
  if (policy == PullPolicy::never)
    fail(ErrorCode::not_found,
         "there is no image " + quote(name) + " here, and the pull policy is `never`");
  return pull(store, {name, /*is_cached=*/true}, wait_context, on_progress);
}

records::ImageRecord pull_image(const store::Store& store, const std::string& reference,
                                const TaskOptions& options) {
  const std::string name = stored_name(reference);
  const WaitContext wait_context{.stop = options.stop};
  return images::is_default_image(name)
             ? resolve_image(store, name, PullPolicy::never, wait_context, options.on_progress)
             : pull(store, {name}, wait_context, options.on_progress);
}

std::string push_image(const store::Store& store, const std::string& id,
                       const std::string& reference, bool with_env, const TaskOptions& options) {
  const WaitContext wait_context{.stop = options.stop};
  const std::string name = stored_name(id);
  const bool is_image = images::is_default_image(name) || store::Images(store).resolve(name);
  if (!is_image && !store::Snapshots(store).resolve(id)) store::Images(store).fail_not_found(id);
  const images::Push request{
      is_image ? resolve_image(store, id, PullPolicy::never, wait_context, options.on_progress).id
               : open_snapshot(store, id, wait_context, options.on_progress).record.id,
      !is_image, reference, with_env};
  return trying_to("push to " + quote(reference), [&] {
    return ask_image_helper<images::Pushed>(store, request, wait_context, options.on_progress)
        .reference;
  });
}

records::ImageRecord build_image(const store::Store& store, const std::filesystem::path& context,
                                 const std::string& name, const BuildOptions& options) {
  const WaitContext wait_context{.stop = options.stop};
  images::Build request{.name = stored_name(name),
                        .context = std::filesystem::absolute(context),
                        .dockerfile = read_dockerfile(context),
                        .certificates = options.trust_host_ca ? host_certificates() : ""};
  return trying_to("build " + quote(context.native()), [&] {
    replace_images(request.dockerfile, [&](const std::string& base) {
      validate_reference("image", base);
      return request.bases[base] = resolve_image(store, base, PullPolicy::if_not_present,
                                                 wait_context, options.on_progress)
                                       .id;
    });
    return make_image(store, request, wait_context, options.on_progress);
  });
}

records::ImageRecord tag_image(const store::Store& store, const std::string& id,
                               const std::string& name) {
  const store::Images catalog(store);
  const std::string source = stored_name(id);
  records::ImageRecord image = images::is_default_image(source)
                                   ? resolve_image(store, source, PullPolicy::never, {}, {})
                                   : catalog.get(source);
  const std::string layer = store::require_layer(store, store::Images::path_of(image.id));
  const ScopeGuard tidy([&] { start_tidying(store); });
  store::Draft draft(store, store::Images::new_id());
  if (!store::add_link(store, draft.path(), store::kBase, layer)) catalog.fail_not_found(id);
  image.id = draft.id();
  image.name = stored_name(name);
  // It is the user's own now, so nothing builds, pulls or drops it unasked.
  image.origin = Image::Origin::imported;
  image.recipe.clear();
  image.is_cached = false;
  catalog.publish(draft, image, store::IfNameTaken::replace);
  store::sync_filesystem(store);
  return image;
}

records::ImageRecord import_image(const store::Store& store, const Fd& archive,
                                  const std::string& path, const std::string& name,
                                  const TaskOptions& options) {
  return trying_to("import " + quote(path), [&] {
    return make_image(store, images::Import{stored_name(name), path}, {.stop = options.stop},
                      options.on_progress, {archive.get()});
  });
}

Fd save_image(const std::string& home, const std::string& id, const std::string& tag,
              const TaskOptions& options) {
  const store::Store store = open_store(home);
  const ScopeGuard tidy([&] { start_tidying(store); });
  HelperProcess helper = HelperProcess::start_image_helper(store);
  helper.channel().send(images::Save{id, tag});
  helper.await<Done>({.stop = options.stop}, options.on_progress);
  return helper.channel().take_fd();
}

Image to_image(const records::ImageRecord& record) {
  return {.id = record.id,
          .name = record.name,
          .digest = record.digest,
          .origin = record.origin,
          .recipe = record.recipe,
          .is_cached = record.is_cached,
          .user = record.user,
          .env = record.env,
          .working_dir = record.working_dir,
          .entrypoint = record.entrypoint,
          .size = record.size,
          .created = record.created};
}

}  // namespace sandfork::local_provider
