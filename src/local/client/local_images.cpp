// The local provider's calls on images. The image helper does the pulling, building and unpacking.
#include "api/values/dockerfile.hpp"
#include "api/values/image_name.hpp"
#include "api/values/validate.hpp"
#include "base/errors.hpp"
#include "base/ids.hpp"
#include "base/net/certificates.hpp"
#include "base/sys/files.hpp"
#include "base/text/strings.hpp"
#include "local/client/provider.hpp"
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

records::ImageRecord find_or_fetch_image(const store::Store& store, const std::string& reference,
                                         PullPolicy policy, const WaitContext& wait_context,
                                         const OnProgress& on_progress) {
  const std::string name = stored_name(reference);
  auto image = store::Images(store).find(name);
  if (images::is_default_image(name) && images::needs_building(image))
    return make_image(store, images::BuildDefault{name}, wait_context, on_progress);
  // A pull policy never replaces an image that was made locally; only an explicit pull does.
  const bool can_move = image && image->origin == Image::Origin::pulled && !is_id(name) &&
                        name.find('@') == std::string::npos;
  if (image && (policy != PullPolicy::always || !can_move)) return std::move(*image);
  if (!image && store::Snapshots(store).resolve(reference)) {
    fail(ErrorCode::not_found, quote(reference) + " is a snapshot, not an image; use --from");
  }
  if (is_id(name)) store::Images(store).fail_not_found(name);
  if (policy == PullPolicy::never)
    fail(ErrorCode::not_found, "there is no image " + quote(name) +
                                   " here, and the pull policy is `never`; pull it first");
  return pull(store, {name, /*is_cached=*/true}, wait_context, on_progress);
}

Image LocalProvider::resolve_image(const std::string& reference, PullPolicy policy,
                                   const TaskOptions& options) {
  return records::to_image(
      find_or_fetch_image(store(), reference, policy, {.stop = options.stop}, options.on_progress));
}

Image LocalProvider::pull_image(const std::string& reference, const TaskOptions& options) {
  const std::string name = stored_name(reference);
  if (images::is_default_image(name)) return resolve_image(name, PullPolicy::never, options);
  return records::to_image(pull(store(), {name}, {.stop = options.stop}, options.on_progress));
}

std::string LocalProvider::push(const std::string& id, const std::string& reference, bool with_env,
                                const TaskOptions& options) {
  const WaitContext wait_context{.stop = options.stop};
  const std::string name = stored_name(id);
  const bool is_image = images::is_default_image(name) || store::Images(store()).resolve(name);
  if (!is_image && !store::Snapshots(store()).resolve(id))
    store::Images(store()).fail_not_found(id);
  const images::Push request{
      is_image ? resolve_image(id, PullPolicy::never, options).id
               : open_snapshot(store(), id, wait_context, options.on_progress).record.id,
      !is_image, reference, with_env};
  return trying_to("push to " + quote(reference), [&] {
    return ask_image_helper<images::Pushed>(store(), request, wait_context, options.on_progress)
        .reference;
  });
}

Image LocalProvider::build_image(const std::filesystem::path& context, const std::string& name,
                                 const BuildOptions& options) {
  const WaitContext wait_context{.stop = options.stop};
  images::Build request{.name = stored_name(name),
                        .context = std::filesystem::absolute(context),
                        .dockerfile = read_dockerfile(context),
                        .certificates = options.trust_host_ca ? host_certificates() : ""};
  return trying_to("build " + quote(context.native()), [&] {
    replace_images(request.dockerfile, [&](const std::string& base) {
      validate_reference("image", base);
      return request.bases[base] = find_or_fetch_image(store(), base, PullPolicy::if_not_present,
                                                       wait_context, options.on_progress)
                                       .id;
    });
    return records::to_image(make_image(store(), request, wait_context, options.on_progress));
  });
}

Image LocalProvider::tag_image(const std::string& id, const std::string& name) {
  const store::Images catalog(store());
  const std::string source = stored_name(id);
  records::ImageRecord image = images::is_default_image(source)
                                   ? find_or_fetch_image(store(), source, PullPolicy::never, {}, {})
                                   : catalog.get(source);
  const std::string layer = store::require_layer(store(), store::Images::path_of(image.id));
  const ScopeGuard clean_up([&] { start_maintenance(store()); });
  store::Draft draft(store(), store::Images::new_id());
  if (!store::add_link(store(), draft.path(), store::kBase, layer)) catalog.fail_not_found(id);
  image.id = draft.id();
  image.name = stored_name(name);
  // The new name is the user's own image, which is never rebuilt, pulled or dropped automatically.
  image.origin = Image::Origin::imported;
  image.recipe.clear();
  image.is_cached = false;
  catalog.publish(draft, image, store::IfNameTaken::replace);
  store::sync_filesystem(store());
  return records::to_image(image);
}

Image LocalProvider::import_image(const std::filesystem::path& archive, const std::string& name,
                                  const TaskOptions& options) {
  const Fd file = open_at(AT_FDCWD, archive);
  const images::Import request{stored_name(name), archive};
  return records::to_image(trying_to("import " + quote(archive.native()), [&] {
    return make_image(store(), request, {.stop = options.stop}, options.on_progress, {file.get()});
  }));
}

Fd save_image(const std::string& home, const std::string& id, const std::string& tag,
              const TaskOptions& options) {
  const store::Store store = open_store(home);
  const ScopeGuard clean_up([&] { start_maintenance(store); });
  HelperProcess helper = HelperProcess::start_image_helper(store);
  helper.channel().send(images::Save{id, tag});
  helper.await<Done>({.stop = options.stop}, options.on_progress);
  return helper.channel().take_fd();
}

std::vector<Image> LocalProvider::list_images() {
  std::vector<Image> images;
  for (const auto& listed : store::Images(store()).list())
    images.push_back(records::to_image(listed.record));
  return images;
}

bool LocalProvider::delete_image(const std::string& id) {
  return remove(store::Images(store()), stored_name(id));
}

}  // namespace sandfork::local_provider
