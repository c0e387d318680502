#include "environments/base_image.hpp"

#include "api/values/dockerfile.hpp"
#include "base/errors.hpp"
#include "base/hash/sha256.hpp"
#include "base/sys/files.hpp"
#include "environments/tree_digest.hpp"

namespace sandfork::environments {
namespace {

void add_image(Sha256& key, const Image& image) {
  // A root filesystem's digest covers none of the rest.
  key.add_field(image.digest).add_field(image.user).add_field(std::to_string(image.env.size()));
  for (const auto& [name, value] : image.env) key.add_field(name).add_field(value);
}

}  // namespace

Base base_of_context(const Provider& provider, const std::filesystem::path& context,
                     PullPolicy policy, const Cache& cache, const TaskOptions& options) {
  if (provider.capabilities().mode(Capability::images) != CapabilityMode::full)
    fail(ErrorCode::unsupported, "the provider " + provider.name() +
                                     " cannot build a Dockerfile; name an image of its own");
  // Before the Dockerfile is read, so that a change in between shows when it is looked at again.
  Sha256 key;
  key.add_field("dockerfile").add_field(tree_digest(context, cache, options));
  const std::string text = read_dockerfile(context);
  key.add_field(text);
  // These may be symlinks, which that digest does not follow.
  for (const char* name : {"workspace", "skills"}) {
    if (std::filesystem::is_symlink(context / name))
      key.add_field(tree_digest(context / name, cache, options));
  }
  Base base;
  replace_images(text, [&](const std::string& reference) {
    const Image image = provider.resolve_image(reference, policy, options);
    add_image(key, image);
    return base.images.emplace_back(image.name);
  });
  base.key = key.finish();
  base.images.push_back(built_image_name(base.key));
  return base;
}

Base find_base(const EnvironmentOptions& environment, bool ignores_dockerfile, PullPolicy policy,
               const Cache& cache, const TaskOptions& options) {
  const std::filesystem::path folder = environment.project / "sandbox";
  const bool has_files = !environment.project.empty();
  if (has_files && !ignores_dockerfile && stat_at(AT_FDCWD, folder / "Dockerfile"))
    return base_of_context(environment.provider, folder, policy, cache, options);

  Base base{.image = environment.image.value_or("default")};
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
  for (const char* name : {"workspace", "skills"})
    key.add_field(has_files ? tree_digest(folder / name, cache, options) : "");
  base.key = key.finish();
  return base;
}

}  // namespace sandfork::environments
