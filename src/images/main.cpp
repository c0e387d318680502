// The image helper. It alone links libarchive and OpenSSL, which are slow to load.
#include <unistd.h>

#include "base/errors.hpp"
#include "base/files.hpp"
#include "base/lock.hpp"
#include "base/text.hpp"
#include "images/recipe.hpp"
#include "images/unpack.hpp"
#include "runtime/outer_namespace.hpp"
#include "store/catalog.hpp"
#include "store/helper.hpp"
#include "store/layers.hpp"
#include "store/tidy.hpp"

namespace sandfork::images {
namespace {

using namespace std::chrono_literals;

Source read_with_progress(int archive, const std::string& path, const std::string& name,
                          Reporter& reporter) {
  return [=, &reporter, total = std::size_t{0},
          next_report = deadline_after(500ms)](std::span<char> buffer) mutable {
    reporter.wait(archive);
    const std::size_t count = read_some(archive, buffer, path);
    total += count;
    if (has_passed(next_report)) {
      reporter.step("Unpacking the image " + name + ": " + std::to_string(total >> 20U) + " MiB");
      next_report = deadline_after(500ms);
    }
    return count;
  };
}

void require_root_filesystem(const TarReader& tar, int root) {
  const bool is_saved_image = stat_at(root, "oci-layout") || stat_at(root, "manifest.json");
  if (is_saved_image && (stat_at(root, "blobs") || stat_at(root, "repositories"))) {
    tar.refuse(
        "it is an OCI or `docker save` archive; give a root filesystem, as `docker export` "
        "writes");
  }
  const std::vector<std::string> top = list_dir(root);
  if (top.empty()) tar.refuse("it is empty");
  if (top.size() == 1 && stat_at(root, top[0] + "/etc") && top[0] != "usr") {
    tar.refuse("all of it is inside " + quote(top[0]) + "; make it with `tar -C DIR -cf FILE .`");
  }
  for (const std::string folder : {"etc", "tmp"}) {
    const auto status = stat_at(root, folder);
    if (status && S_ISREG(status->st_mode)) tar.refuse("its /" + folder + " is not a directory");
  }
  for (const std::string mount_point : {"dev", "proc", "sys"}) {
    const auto status = stat_at(root, mount_point);
    if (status && !S_ISDIR(status->st_mode)) {
      tar.refuse("its /" + mount_point + " is not a directory");
    }
  }
}

/// Most tars have the wrong mode here, which each new sandbox would otherwise have to mend.
void share_dev_shm(int root) {
  const Fd shm = try_open(root, "dev/shm", {O_RDONLY | O_DIRECTORY, 0, RESOLVE_NO_SYMLINKS});
  if (shm) check(::fchmod(shm.get(), 01777), "set the mode of", "/dev/shm");
}

store::ImageRecord import(const store::Store& store, int archive, const std::string& path,
                          store::ImageRecord image, Reporter& reporter) {
  runtime::continue_in_outer_namespace(store.ids());
  const ScopeGuard clean_up([&] { store::empty_trash(store); });
  image.id = store::Images::new_id();
  store::Draft draft(store, image.id);
  store::LayerDraft layer(store);

  TarReader tar(read_with_progress(archive, path, image.name, reporter), path);
  image.size = unpack(tar, layer.tree());
  image.digest = tar.finish();
  require_root_filesystem(tar, layer.tree());
  share_dev_shm(layer.tree());

  layer.publish_under(draft);
  store::seal_layer(store, layer.id());
  store::flush_queued(store);
  reporter.require_wanted();
  image.created = std::chrono::system_clock::now();
  store::Images(store).publish(draft, image, store::IfNameTaken::replace);
  store::flush(store);
  return image;
}

Lock await_turn_to_build(const store::Store& store, Reporter& reporter) {
  for (bool told = false;; told = true) {
    if (auto lock = Lock::try_acquire(store.fd(), "images")) return std::move(*lock);
    if (!told) reporter.step("Waiting for another process to build the default image");
    reporter.wait(-1, deadline_after(100ms));
  }
}

store::ImageRecord build_default(const store::Store& store, const std::string& own_path,
                                 Reporter& reporter) {
  const Lock lock = await_turn_to_build(store, reporter);
  const auto existing = store::Images(store).find(std::string(kDefaultImage));
  if (existing && !needs_building(existing)) return *existing;

  const NodeSource source = available_node_source();
  const Fd archive = open_at(store.fd(), "drafts", {.flags = O_RDWR | O_TMPFILE, .mode = 0600});
  run_recipe(split_path(own_path).parent + "/build-default-image", source, archive.get(), reporter);
  check(::lseek(archive.get(), 0, SEEK_SET), "read the built image");
  return import(store, archive.get(), "the built image", describe_default_image(source), reporter);
}

store::ImageRecord serve(const std::string& own_path, Channel& client, const store::Store& store) {
  Reporter reporter(client);
  const Frame frame = client.receive();
  if (frame.is<BuildDefault>()) return build_default(store, own_path, reporter);
  const auto request = frame.as<Import>();
  const Fd archive = client.take_fd();
  return import(store, archive.get(), request.path, {.name = request.name, .user = "root"},
                reporter);
}

}  // namespace
}  // namespace sandfork::images

int main(int /*argc*/, char** argv) {
  using namespace sandfork;
  return store::run_helper([&](Channel& client, const store::Store& store) {
    client.send(images::Imported{store::to_text(images::serve(argv[0], client, store))});
  });
}
