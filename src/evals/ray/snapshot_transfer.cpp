#include "evals/ray/snapshot_transfer.hpp"

#include "api/state.hpp"
#include "api/values/validate.hpp"
#include "base/errors.hpp"
#include "base/hash/sha256.hpp"
#include "base/ids.hpp"
#include "base/text/strings.hpp"
#include "environments/cache.hpp"
#include "local/client/helper_process.hpp"
#include "local/client/provider.hpp"
#include "local/common/store/catalog.hpp"
#include "local/common/store/shared_snapshots.hpp"

namespace sandfork::ray {
namespace {

void require_local(const Provider& provider) {
  if (provider.name() != "local")
    fail(ErrorCode::unsupported,
         "only the local provider can move snapshots through a registry, and this is " +
             provider.name());
}

store::Store store_of(const Provider& provider) {
  require_local(provider);
  return local_provider::open_store(Internals::home_of(provider));
}

/// Returns a name that looks like a template's, but that matches no project's cache key.
std::string name_for_cache() { return environments::template_name(digest_of(random_id("copy"))); }

std::string push(const Provider& provider, const SnapshotRef& snapshot,
                 const std::string& repository, bool stays, const TaskOptions& options) {
  validate_repository(repository);
  validate_reference("snapshot", snapshot.id_or_name);
  return local_provider::push_snapshot(store_of(provider), snapshot.id_or_name, repository, stays,
                                       options);
}

}  // namespace

void validate_repository(const std::string& repository) {
  const std::size_t slash = repository.find('/');
  const std::string host = repository.substr(0, slash);
  const std::string name = slash == std::string::npos ? "" : repository.substr(slash + 1);
  // Without its host, a name would mean Docker Hub, where a mistake publishes the project.
  const bool has_host = host == "localhost" || host.find_first_of(".:") != std::string::npos;
  if (!has_host || !is_alphanumeric(host, ".:-") || name.empty() || name.ends_with('/') ||
      name != lower_case(name) || !is_alphanumeric(name, "._-/"))
    fail_input(quote(repository) +
               " is not a repository: give the registry's host and a name in lower case, with no "
               "tag, such as registry.example:5000/snapshots");
}

std::string push_snapshot(const Provider& provider, const SnapshotRef& snapshot,
                          const std::string& repository, const TaskOptions& options) {
  return push(provider, snapshot, repository, true, options);
}

std::string push_with_retries(const Provider& provider, const SnapshotRef& snapshot,
                              const std::string& repository, bool stays, Backoff& backoff,
                              const TaskOptions& options) {
  for (;;) {
    try {
      return push(provider, snapshot, repository, stays, options);
    } catch (const Error& error) {
      if (!error.retryable() || !backoff.pause({.stop = options.stop})) throw;
    }
  }
}

std::string snapshot_and_push(const Sandbox& sandbox, const std::string& repository,
                              const TaskOptions& options) {
  validate_repository(repository);
  const Provider& provider = sandbox.provider();
  require_local(provider);
  const Lock no_gc = environments::Cache(provider).begin_use(options);
  return push_snapshot(provider, sandbox.snapshot({name_for_cache()}), repository, options);
}

Snapshot adopt(const Provider& provider, const std::string& descriptor, const std::string& name) {
  if (!name.empty()) validate_name("snapshot", name);
  store::SharedSnapshot parsed = store::SharedSnapshot::parse(descriptor);
  validate_image_name(parsed.reference);
  parsed.snapshot.name = name;
  parsed.snapshot.owner.reset();
  const store::Store store = store_of(provider);
  store::adopt_snapshot(store, parsed);
  return local_provider::to_snapshot(store, store::Snapshots(store).get(parsed.snapshot.id));
}

Snapshot adopt_as_cache(const Provider& provider, const std::string& descriptor) {
  return adopt(provider, descriptor, name_for_cache());
}

}  // namespace sandfork::ray
