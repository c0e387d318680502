// Imports images and snapshots from files, and exports snapshots to files.
#include "api/values/validate.hpp"
#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "base/sys/remove_tree.hpp"
#include "base/text/strings.hpp"
#include "local/common/store/catalog.hpp"
#include "local/common/store/durability.hpp"
#include "local/common/store/full_copies.hpp"
#include "local/common/store/layers.hpp"
#include "local/common/store/maintenance.hpp"
#include "local/image_helper/image_draft.hpp"
#include "local/image_helper/requests.hpp"
#include "local/image_helper/snapshot_archive.hpp"
#include "local/image_helper/unpack.hpp"

namespace sandfork::images {
namespace {

Source read_with_progress(int archive, const std::string& path, const std::string& what,
                          store::ProgressReporter& reporter) {
  return [=, &reporter, total = std::size_t{0}](std::span<char> buffer) mutable {
    reporter.wait(archive);
    const std::size_t count = read_some(archive, buffer, path);
    total += count;
    reporter.step_if_slow("Unpacking " + what + ": " + std::to_string(total >> 20U) + " MiB");
    return count;
  };
}

void require_root_filesystem(int root) {
  const std::vector<std::string> top = list_dir(root);
  if (top.empty()) fail_input("it is empty");
  if (top.size() == 1 && stat_at(root, top[0] + "/etc") && top[0] != "usr") {
    fail_input("all of it is inside " + quote(top[0]) + "; make it with `tar -C DIR -cf FILE .`");
  }
  for (const std::string folder : {"etc", "tmp"}) {
    const auto status = stat_at(root, folder);
    if (status && S_ISREG(status->st_mode)) fail_input("its /" + folder + " is not a directory");
  }
  for (const std::string mount_point : {"dev", "proc", "sys"}) {
    const auto status = stat_at(root, mount_point);
    if (status && !S_ISDIR(status->st_mode))
      fail_input("its /" + mount_point + " is not a directory");
  }
}

/// Most tars have the wrong mode on /dev/shm, which each new sandbox would otherwise have to fix.
void share_dev_shm(int root) {
  const Fd shm = try_open(root, "dev/shm", {O_RDONLY | O_DIRECTORY, 0, RESOLVE_NO_SYMLINKS});
  if (shm) check(::fchmod(shm.get(), 01777), "set the mode of", "/dev/shm");
}

/// The files reach the disk before the item is published, so it needs no `unflushed` mark.
template <class Record>
void publish(const store::Store& store, store::Draft& draft, store::LayerDraft& layer,
             const Record& record, store::IfNameTaken policy,
             const store::ProgressReporter& reporter) {
  layer.publish(draft.path(), store::kBase);
  store::seal_layer(store, layer.id());
  store::sync_filesystem(store);
  reporter.check_cancelled();
  store::Catalog<Record>(store).publish(draft, record, policy);
  store::sync_filesystem(store);
}

/// Removes the settings that give access to the host. With a secret among them, a stranger's file
/// could have any of the user's variables sent to any URL.
void drop_host_access(records::Settings& settings, store::ProgressReporter& reporter) {
  std::string options;
  for (const std::string& entry : std::exchange(settings.network.allow, {}))
    options += " --allow " + entry;
  for (const HostPort& port : std::exchange(settings.host_ports, {}))
    options += " --host-port " + to_string(port);
  for (const Secret& secret : std::exchange(settings.secrets, {}))
    options += " --secret " + to_string(secret);
  for (const auto& [name, text] : std::exchange(settings.host_env, {})) options += " --env " + name;
  if (!options.empty())
    reporter.notice("an imported snapshot grants nothing, so these are left out:" + options);
}

records::ImageRecord import_saved_image(const store::Store& store, int dir, const std::string& name,
                                        store::ProgressReporter& reporter) {
  const ImageManifest manifest = read_manifest(dir, name);
  auto [image, diff_ids] = ImageConfig::parse(read_blob(dir, manifest.config));
  image.name = name;
  ImageDraft draft(store, std::move(image), std::move(diff_ids));
  draft.add_layers(dir, manifest.layers, reporter);
  empty_folder(dir);  // The blobs need not be flushed to disk.
  return draft.publish(reporter);
}

}  // namespace

records::ImageRecord import_image(const store::Store& store, int archive, const std::string& path,
                                  records::ImageRecord image, store::ProgressReporter& reporter) {
  const ScopeGuard clean_up([&] { store::empty_trash(store); });
  image.id = store::Images::new_id();
  store::Draft draft(store, image.id);
  store::LayerDraft layer(store);

  HashingSource file(read_with_progress(archive, path, "the image " + image.name, reporter));
  ArchiveReader tar(std::ref(file), ArchiveReader::Format::verified_tar);
  UnpackTotals totals;
  unpack(tar, layer.tree(), totals);
  image.size = totals.bytes;
  image.digest = file.finish();
  if (is_saved_image(layer.tree()))
    return import_saved_image(store, layer.tree(), image.name, reporter);
  require_root_filesystem(layer.tree());
  share_dev_shm(layer.tree());
  image.created = std::chrono::system_clock::now();
  publish(store, draft, layer, image, store::IfNameTaken::replace, reporter);
  return image;
}

records::SnapshotRecord import_snapshot(const store::Store& store, int archive,
                                        const ImportSnapshot& request,
                                        store::ProgressReporter& reporter) {
  const auto& [name, path, onto] = request;
  const store::Snapshots snapshots(store);
  snapshots.require_free_name(name);
  const ScopeGuard clean_up([&] { store::empty_trash(store); });
  store::Draft draft(store, store::Snapshots::new_id());
  store::LayerDraft layer(store);

  const std::string below =
      onto.empty() ? "" : store::require_layer(store, store::Snapshots::path_of(onto));
  const store::Stack earlier = onto.empty() ? store::Stack() : store::pin_trees(store, below);
  const store::View base(earlier);
  records::SnapshotRecord snapshot =
      read_snapshot_archive(read_with_progress(archive, path, "the snapshot", reporter),
                            layer.tree(), onto.empty() ? nullptr : &base);
  if (!onto.empty()) {
    layer.set_base(below);
    const bool is_later_of_the_same = snapshots.get(onto).source == snapshot.source;
    const std::string origin =
        is_later_of_the_same ? store::origin_of(store, store::Snapshots::path_of(onto)) : below;
    if (!store::add_link(store, draft.path(), store::kOrigin, origin))
      store::fail_missing_layer(origin);
  }
  snapshot.id = draft.id();
  snapshot.owner.reset();
  drop_host_access(snapshot.settings, reporter);
  if (!name.empty()) {
    snapshot.name = name;
  } else if (snapshot.name.starts_with(kTemplatePrefix)) {
    snapshot.name.clear();  // A stranger's files must not pass for a project's cached template.
  } else if (!snapshot.name.empty() && snapshots.resolve(snapshot.name)) {
    reporter.notice("the name " + quote(std::exchange(snapshot.name, "")) +
                    " is taken, so the snapshot has none");
  }
  publish(store, draft, layer, snapshot, store::IfNameTaken::refuse, reporter);
  return snapshot;
}

void export_snapshot(const store::Store& store, const ExportSnapshot& request, const Fd& file,
                     store::ProgressReporter& reporter) {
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

}  // namespace sandfork::images
