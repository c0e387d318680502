#include <sandfork/environment.hpp>
#include <sandfork/error.hpp>

#include "environments/cache.hpp"
#include "environments/downloads.hpp"

namespace sandfork {
namespace {

std::vector<Finding> remove_unused(const Provider& provider) {
  using namespace environments;
  const Cache cache(provider);
  const auto unused = cache.begin_collection();
  if (!unused) return {};

  // Names and ids.
  std::set<std::string> needed = cache.sweep();
  for (const SandboxInfo& sandbox : provider.list()) needed.insert({sandbox.from, sandbox.image});
  std::vector<Finding> removed = Downloads(provider).sweep();
  for (const Snapshot& snapshot : provider.list_snapshots()) {
    if (!is_cached_snapshot(snapshot.name) || needed.contains(snapshot.name) ||
        needed.contains(snapshot.id)) {
      needed.insert(snapshot.image);
    } else if (provider.delete_snapshot(snapshot)) {
      removed.push_back({snapshot.id, "a step of a template that is no longer used"});
    }
  }
  if (provider.capabilities().mode(Capability::images) != CapabilityMode::full) return removed;
  for (const Image& image : provider.list_images()) {
    const bool is_ours = image.is_cached || is_built_image(image.name);
    if (is_ours && !needed.contains(image.name) && provider.delete_image(image.id))
      removed.push_back({image.id, "the image " + image.name + ", which is no longer used"});
  }
  return removed;
}

}  // namespace

std::vector<Finding> collect_templates(const Provider& provider) {
  try {
    return remove_unused(provider);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::exhausted) throw;
  }
  // The disk is too full to make the folders that are locked. The provider can make room.
  std::vector<Finding> removed = provider.collect_garbage();
  for (Finding& finding : remove_unused(provider)) removed.push_back(std::move(finding));
  return removed;
}

}  // namespace sandfork
