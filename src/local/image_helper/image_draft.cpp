#include "local/image_helper/image_draft.hpp"

#include <algorithm>
#include <ranges>

#include "base/errors.hpp"
#include "base/text/strings.hpp"
#include "local/common/store/catalog.hpp"
#include "local/common/store/durability.hpp"
#include "local/common/store/layers.hpp"
#include "local/common/store/sizes.hpp"
#include "local/image_helper/layer_format.hpp"

namespace sandfork::images {
namespace {

using store::kBase;

using store::kBlobsFile;
/// The limit on an image's uncompressed tars, including their headers and any trailing bytes.
constexpr std::uint64_t kMaxExpanded = kMaxImageBytes + (kMaxImageEntries * 2048);

}  // namespace

std::vector<std::string> chains_of(const std::vector<std::string>& diff_ids) {
  std::vector<std::string> chains;
  std::string chain;
  for (const std::string& layer : diff_ids) {
    chain = chain.empty() ? layer : digest_of(chain.append(" ").append(layer));
    chains.push_back(digits_of(chain));
  }
  return chains;
}

ImageDraft::ImageDraft(const store::Store& store, records::ImageRecord image,
                       std::vector<std::string> diff_ids)
    : store_(&store),
      draft_(store, store::Images::new_id()),
      image_(std::move(image)),
      diff_ids_(std::move(diff_ids)),
      chains_(chains_of(diff_ids_)) {
  for (present_ = chains_.size(); present_ > 0; --present_) {
    const auto layer = store::find_chain(store, chains_[present_ - 1]);
    if (!layer) continue;
    if (store::add_link(store, draft_.path(), kBase, *layer)) break;
    store::drop_link(store, draft_.path(), kBase);
  }
}

std::vector<std::string> ImageDraft::known_blobs() const {
  const auto top = store::linked_layer(*store_, draft_.path());
  const auto text =
      top ? read_file(store_->fd(), store::layer_path(*top) + "/" + kBlobsFile) : std::nullopt;
  if (!text) return {diff_ids_.begin(), diff_ids_.begin() + static_cast<std::ptrdiff_t>(present_)};
  const auto lines = split(*text, '\n');
  return {lines.begin(), lines.end()};
}

void ImageDraft::mark_blobs_to_skip(int layout, const std::vector<std::string>& blobs) const {
  make_dirs(layout, "blobs/sha256");
  for (std::size_t i = 0; i < present_; ++i) {
    if (std::ranges::count(std::span(diff_ids_).subspan(present_), diff_ids_[i]) > 0) continue;
    for (const std::string& digest : {blobs.at(i), diff_ids_[i]})
      open_at(layout, blob_path(digest), {O_WRONLY | O_CREAT, 0600});
  }
}

void ImageDraft::add_layers(int dir, const std::vector<OciBlob>& layers,
                            store::ProgressReporter& reporter) {
  if (layers.size() != diff_ids_.size())
    fail_input("its manifest and its configuration differ on its layers");
  for (; lacks_layers(); ++present_) {
    const OciBlob& blob = layers[present_];
    const Fd file = open_blob(dir, blob);
    add_layer([&](std::span<char> buffer) { return read_some(file.get(), buffer, blob.path); },
              blob.digest,
              [&] {
                reporter.check_cancelled();
                reporter.step_if_slow("Unpacking " + image_.name + ", layer " +
                                      std::to_string(present_ + 1) + " of " +
                                      std::to_string(layers.size()) + ": " +
                                      std::to_string(expanded_ >> 20U) + " MiB");
              });
  }
}

void ImageDraft::add_layer(const Source& source, const std::string& digest,
                           const std::function<void()>& on_work) {
  store::LayerDraft layer(*store_);
  const auto base = store::linked_layer(*store_, draft_.path());
  if (base) layer.set_base(*base);

  HashingSource blob(source);
  ArchiveReader plain(std::ref(blob), ArchiveReader::Format::gzip_or_zstd, "a layer is damaged: ");
  HashingSource expanded([&](std::span<char> buffer) {
    on_work();
    const std::size_t count = plain.read(buffer);
    expanded_ += count;
    if (expanded_ > kMaxExpanded) fail_input("it expands to more than 64 GiB");
    return count;
  });
  ArchiveReader tar(std::ref(expanded), ArchiveReader::Format::layer_tar);
  const std::set<ino_t> described = unpack(tar, layer.tree(), totals_);
  // Layers are shared by this digest, so a false one would poison other images.
  const bool is_as_configured = expanded.finish() == diff_ids_[present_];
  std::vector<std::string> blobs = known_blobs();
  blobs.push_back(blob.finish());
  if (!is_as_configured || (!digest.empty() && blobs.back() != digest))
    fail_input("its layer " + std::to_string(present_ + 1) + " does not match its digest");

  const store::Stack below = base ? store::pin_trees(*store_, *base) : store::Stack();
  convert_to_overlay(layer.tree(), store::View(below), described);
  create_file(layer.folder(), kBlobsFile, join(blobs, "\n"));
  layer.publish(draft_.path(), store::kNext);
  store::seal_layer(*store_, layer.id());
  store::promote_next(*store_, draft_.path(), kBase);
  made_[chains_[present_]] = layer.id();
}

std::string ImageDraft::share_layers(const store::ProgressReporter& reporter) {
  // The files reach the disk before others can see them, so they need no `unflushed` mark.
  if (!made_.empty()) store::sync_filesystem(*store_);
  reporter.check_cancelled();
  // Go from the top, so that a process that finds one of the layers does not fetch the next too.
  for (const std::string& chain : std::views::reverse(chains_)) {
    if (made_.contains(chain)) store::note_chain(*store_, chain, made_.at(chain));
  }
  return store::require_layer(*store_, draft_.path());
}

records::ImageRecord ImageDraft::publish(const store::ProgressReporter& reporter) {
  if (diff_ids_.empty()) fail_input("it has no files");
  const store::Stack stack =
      store::pin_trees(*store_, store::require_layer(*store_, draft_.path()));
  const store::View root(stack);
  for (const std::string mount_point : {"dev", "proc", "sys"}) {
    const auto entry = root.find(mount_point);
    if (entry && !store::is_directory(entry))
      fail_input("its /" + mount_point + " is not a directory");
  }
  for (const store::Pin& pin : stack) image_.size += store::sealed_size(*store_, pin);
  image_.id = draft_.id();
  image_.created = std::chrono::system_clock::now();
  share_layers(reporter);
  store::Images(*store_).publish(draft_, image_, store::IfNameTaken::replace);
  store::sync_filesystem(*store_);
  return image_;
}

}  // namespace sandfork::images
