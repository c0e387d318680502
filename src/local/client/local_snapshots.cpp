// The local provider's calls on snapshots. The store helper compares them, and the image helper
// exports, imports and pushes them.
#include <unistd.h>

#include "api/records/records.hpp"
#include "base/errors.hpp"
#include "base/ids.hpp"
#include "base/sys/atomic_write.hpp"
#include "base/sys/files.hpp"
#include "base/text/strings.hpp"
#include "local/client/provider.hpp"
#include "local/common/store/durability.hpp"
#include "local/common/store/layers.hpp"
#include "local/common/store/maintenance.hpp"
#include "local/common/store/protocol.hpp"
#include "local/common/store/shared_snapshots.hpp"
#include "local/image_helper/protocol.hpp"

namespace sandfork::local_provider {
namespace {

void fetch_files(const store::Store& store, const std::string& id, const WaitContext& wait_context,
                 const OnProgress& on_progress) {
  const std::string reference = store::read_shared_snapshot(store, id).reference;
  trying_to("fetch the files of " + id + " from " + quote(reference.substr(0, reference.find('@'))),
            [&] { ask_image_helper<Done>(store, images::Fetch{id}, wait_context, on_progress); });
}

std::vector<FileDiff> receive_changes(HelperProcess& helper, const WaitContext& wait_context) {
  std::vector<FileDiff> changes;
  helper.receive_until(wait_context, {}, [&](const Frame& frame) {
    if (frame.is<Done>()) return true;
    if (frame.is<Data>()) {
      changes.at(changes.size() - 1).patch += frame.as<Data>().bytes;
    } else {
      auto [kind, path, type, omission, ignored_length] = frame.as<store::Changed>();
      changes.push_back({kind, std::move(path), type, omission, ignored_length});
    }
    return false;
  });
  return changes;
}

/// Fills in the request's layers, and has the store helper answer it.
template <wire::Message Request>
std::vector<FileDiff> compare(const store::Store& store, const std::string& since,
                              const std::string& snapshot, Request request,
                              const std::stop_token& stop) {
  const WaitContext wait_context{.stop = stop};
  wait_context.require();
  const OpenSnapshot after = open_snapshot(store, snapshot, wait_context);
  request.after = after.layer;
  request.before = since.empty()
                       ? store::origin_of(store, store::Snapshots::path_of(after.record.id))
                       : open_snapshot(store, since, wait_context).layer;
  HelperProcess helper = HelperProcess::start_store_helper(store);
  helper.channel().send(request);
  return receive_changes(helper, wait_context);
}

store::Diff to_request(const DiffOptions& options) {
  return {.with_patches = options.patch,
          .within = options.within,
          .paths = options.paths,
          .binary = options.binary,
          .max_patch_bytes = options.max_patch_bytes};
}

std::vector<Change> to_changes(std::vector<FileDiff> files) {
  std::vector<Change> changes;
  changes.reserve(files.size());
  for (FileDiff& file : files)
    changes.push_back({file.kind, std::move(file.path), file.type, std::move(file.patch)});
  return changes;
}

}  // namespace

OpenSnapshot open_snapshot(const store::Store& store, const std::string& id_or_name,
                           const WaitContext& wait_context, const OnProgress& on_progress) {
  const store::Snapshots snapshots(store);
  const auto id = snapshots.resolve(id_or_name);
  if (!id) snapshots.fail_not_found(id_or_name);
  if (const std::string damage = store::snapshot_damage(store, *id); !damage.empty())
    fail(ErrorCode::damaged, damage);
  const std::string item = store::Snapshots::path_of(*id);
  if (store::needs_fetching(store, item)) fetch_files(store, *id, wait_context, on_progress);
  return {snapshots.get(*id), store::require_layer(store, item)};
}

Snapshot to_snapshot(const store::Store& store, const records::SnapshotRecord& record) {
  Snapshot snapshot = records::to_snapshot(record);
  snapshot.damage = store::snapshot_damage(store, record.id);
  return snapshot;
}

std::vector<Snapshot> LocalProvider::list_snapshots() {
  std::vector<Snapshot> snapshots;
  for (const auto& [record, unreadable] : store::Snapshots(store()).list()) {
    if (record.id.starts_with(records::kTemporaryPrefix)) continue;
    Snapshot& snapshot = snapshots.emplace_back(to_snapshot(store(), record));
    if (snapshot.damage.empty()) snapshot.damage = unreadable;
  }
  return snapshots;
}

std::optional<Snapshot> LocalProvider::find_snapshot(const std::string& id) {
  const auto record = store::Snapshots(store()).find(id);
  return record ? std::optional(to_snapshot(store(), *record)) : std::nullopt;
}

NetworkPolicy LocalProvider::snapshot_policy(const std::string& id) {
  const store::Snapshots snapshots(store());
  const auto record = snapshots.find(id);
  if (!record) snapshots.fail_not_found(id);
  return record->settings.network;
}

bool LocalProvider::delete_snapshot(const std::string& id) {
  return remove(store::Snapshots(store()), id);
}

std::vector<Change> LocalProvider::diff(const std::string& snapshot, const DiffOptions& options) {
  return to_changes(compare(store(), options.since.value_or("").id_or_name, snapshot,
                            to_request(options), options.stop));
}

std::optional<std::vector<Change>> diff_sandbox(const KeeperClient& keeper,
                                                const DiffOptions& options) {
  const WaitContext wait_context{.stop = options.stop};
  wait_context.require();
  store::DiffSandbox request{to_request(options)};
  if (options.since)
    request.diff.before =
        open_snapshot(keeper.store(), options.since->id_or_name, wait_context).layer;
  std::vector<FileDiff> files;
  try {
    keeper.with_keeper([&](Channel& connection) {
      // The keeper must release the files even if the helper is killed.
      const ScopeGuard release([&] { connection.finish_sending(); });
      HelperProcess helper = HelperProcess::start_store_helper(keeper.store());
      helper.channel().send(request, {connection.fd()});
      files = receive_changes(helper, wait_context);
    });
  } catch (const Error& error) {
    if (error.code() == ErrorCode::unsupported) return std::nullopt;
    keeper.status();  // If the sandbox has been destroyed meanwhile, this reports that instead.
    throw;
  }
  return to_changes(std::move(files));
}

std::vector<FileDiff> LocalProvider::diff_workspace(const std::string& since,
                                                    const std::string& snapshot,
                                                    const WorkspaceDiffOptions& options,
                                                    const std::stop_token& stop) {
  return compare(store(), since, snapshot, store::DiffWorkspace{.options = options}, stop);
}

std::optional<Snapshot> LocalProvider::combine_snapshots(const std::string& base,
                                                         const std::string& source,
                                                         const std::vector<std::string>& paths,
                                                         const std::stop_token& stop) {
  const WaitContext wait_context{.stop = stop};
  wait_context.require();
  const OpenSnapshot of_base = open_snapshot(store(), base, wait_context);
  const OpenSnapshot of_source = open_snapshot(store(), source, wait_context);
  // A snapshot with an owner is temporary: background maintenance deletes it if this process dies.
  const records::SnapshotRecord record{.id = random_id(records::kTemporaryPrefix),
                                       .created = std::chrono::system_clock::now(),
                                       .source = of_base.record.source,
                                       .settings = of_base.record.settings,
                                       .owner = identify(::getpid())};
  ScopeGuard undo([&] {
    store::Snapshots(store()).remove(record.id);
    start_maintenance(store());
  });
  HelperProcess helper = HelperProcess::start_store_helper(store());
  helper.channel().send(
      store::CombineSnapshots{of_base.layer, of_source.layer, paths, records::to_text(record)});
  helper.await<Done>(wait_context, {});
  undo.dismiss();
  return to_snapshot(store(), record);
}

void LocalProvider::export_snapshot(const std::string& id, const std::filesystem::path& path,
                                    const ExportOptions& options) {
  const std::string snapshot =
      open_snapshot(store(), id, {.stop = options.stop}, options.on_progress).record.id;
  const std::string since =
      options.since ? open_snapshot(store(), options.since->id_or_name).layer : "";
  const ScopeGuard clean_up([&] {
    if (store::may_keep_files_for_readers(store())) start_maintenance(store());
  });
  const auto write_to = [&](const Fd& file) {
    HelperProcess helper = HelperProcess::start_image_helper(store());
    helper.channel().send(images::ExportSnapshot{snapshot, path, since, options.with_env},
                          {file.get()});
    helper.await<Done>({.stop = options.stop}, options.on_progress);
  };
  // A pipe, a device or a symlink, such as /dev/stdout, is written to and not replaced.
  if (const auto old = stat_at(AT_FDCWD, path); old && !S_ISREG(old->st_mode)) {
    write_to(open_at(AT_FDCWD, path, {O_WRONLY | O_CREAT | O_TRUNC, 0600}));
    return;
  }
  const PathParts parts = split_path(path.native());
  const Fd dir = open_dir(AT_FDCWD, parts.parent);
  Replacement replacement(dir.get(), parts.leaf);
  // The archive is private, since it holds every file of the sandbox.
  const Fd file = try_open(dir.get(), replacement.temporary(), {O_WRONLY | O_CREAT | O_EXCL, 0600});
  sandfork::check(file.get(), "write", path.native());
  write_to(file);
  sandfork::check(::fsync(file.get()), "write", path.native());
  replacement.commit();
}

Snapshot LocalProvider::import_snapshot(const std::filesystem::path& path,
                                        const ImportOptions& options) {
  const Fd archive = open_at(AT_FDCWD, path);
  const std::string onto =
      options.onto ? open_snapshot(store(), options.onto->id_or_name).record.id : "";
  HelperProcess helper = HelperProcess::start_image_helper(store());
  helper.channel().send(images::ImportSnapshot{options.name, path, onto}, {archive.get()});
  const std::string record = trying_to("import " + quote(path.native()), [&] {
    return helper.await<images::Imported>({.stop = options.stop}, options.on_progress).record;
  });
  return to_snapshot(store(),
                     records::from_text<records::SnapshotRecord>(record, "the new snapshot"));
}

std::string push_snapshot(const store::Store& store, const std::string& id,
                          const std::string& repository, bool stays, const TaskOptions& options) {
  const WaitContext wait_context{.stop = options.stop};
  const std::string snapshot =
      open_snapshot(store, id, wait_context, options.on_progress).record.id;
  const images::ShareSnapshot request{snapshot, repository, stays};
  return trying_to("push " + snapshot + " to " + quote(repository), [&] {
    return ask_image_helper<images::SnapshotShared>(store, request, wait_context,
                                                    options.on_progress)
        .text;
  });
}

}  // namespace sandfork::local_provider
