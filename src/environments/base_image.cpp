#include "environments/base_image.hpp"

#include "api/values/dockerfile.hpp"
#include "base/errors.hpp"
#include "base/hash/sha256.hpp"
#include "base/sys/files.hpp"
#include "base/text/strings.hpp"
#include "environments/template.hpp"

namespace sandfork::environments {
namespace {

void add_image(Sha256& key, const Image& image) {
  // An image's digest may cover only its files, so its user and variables are added.
  key.add_field(image.digest).add_field(image.user).add_field(std::to_string(image.env.size()));
  for (const auto& [name, value] : image.env) key.add_field(name).add_field(value);
}

TemplateBase base_of_context(const Provider& provider, const std::filesystem::path& context,
                             PullPolicy policy, const Cache& cache, const TaskOptions& options) {
  if (provider.capabilities().mode(Capability::images) != CapabilityMode::full)
    fail(ErrorCode::unsupported, "the provider " + provider.name() +
                                     " cannot build a Dockerfile; name an image of its own");
  // Hash the context before reading the Dockerfile, so that a later check sees any edit in between.
  Sha256 key;
  key.add_field("dockerfile").add_field(tree_digest(context, cache, options));
  const std::string text = read_dockerfile(context);
  key.add_field(text);
  // These folders may be symlinks, which the context's digest does not follow.
  for (const char* name : {"workspace", "skills"}) {
    if (std::filesystem::is_symlink(context / name))
      key.add_field(tree_digest(context / name, cache, options));
  }
  TemplateBase base;
  replace_images(text, [&](const std::string& reference) {
    const Image image = provider.resolve_image(reference, policy, options);
    add_image(key, image);
    return base.images.emplace_back(image.name);
  });
  base.key = key.finish();
  base.images.push_back(built_image_name(base.key));
  return base;
}

}  // namespace

TemplateBase find_base(const EnvironmentOptions& environment, bool ignores_dockerfile,
                       PullPolicy policy, const Cache& cache, const TaskOptions& options) {
  const std::filesystem::path folder = environment.project / "sandbox";
  const bool has_files = !environment.project.empty();
  if (has_files && !ignores_dockerfile && stat_at(AT_FDCWD, folder / "Dockerfile"))
    return base_of_context(environment.provider, folder, policy, cache, options);

  TemplateBase base{.image = environment.image.value_or("default")};
  Sha256 key;
  key.add_field("image");
  if (environment.provider.capabilities().mode(Capability::images) == CapabilityMode::full) {
    const Image image = environment.provider.resolve_image(*base.image, policy, options);
    add_image(key, image);
    base.images.push_back(image.name);
    base.image = image.id;
  } else {
    key.add_field(*base.image);
  }
  base.image_key = Sha256(key).finish();
  if (has_files) base.workspace = list_tree(folder / "workspace", cache, options);
  key.add_field(base.workspace ? base.workspace->digest : "");
  key.add_field(has_files ? tree_digest(folder / "skills", cache, options) : "");
  base.key = key.finish();
  return base;
}

Image build_once(const EnvironmentOptions& environment, const std::filesystem::path& context,
                 const TemplateBase& base, const Cache& cache, const TaskOptions& options,
                 const std::function<void()>& require_unchanged) {
  const Provider& provider = environment.provider;
  const std::string name = built_image_name(base.key);
  const Lock lock = cache.lock_key(base.key, options);
  for (const Image& image : provider.list_images()) {
    if (image.name == name) return image;
  }
  Image image = provider.build_image(
      context, name, {environment.trust_host_ca, options.stop, options.on_progress});
  ScopeGuard unless_current([&] { provider.delete_image(image.id); });
  require_unchanged();
  unless_current.dismiss();
  return image;
}

Image build_context(const EnvironmentOptions& environment, const std::filesystem::path& context,
                    const TaskOptions& options) {
  const Cache cache(environment.provider);
  const Lock in_use = cache.begin_use(options);
  const auto look = [&](PullPolicy policy) {
    return base_of_context(environment.provider, context, policy, cache, options);
  };
  const TemplateBase base = look(environment.pull_policy);
  cache.note_needs(context, "", base.images);
  return build_once(environment, context, base, cache, options, [&] {
    if (look(PullPolicy::if_not_present).key != base.key)
      fail(ErrorCode::unavailable,
           quote(context.native()) + " changed while it was built; try again");
  });
}

}  // namespace sandfork::environments
