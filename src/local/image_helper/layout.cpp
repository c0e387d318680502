#include "local/image_helper/layout.hpp"

#include <ranges>

#include "base/errors.hpp"
#include "base/hash/sha256.hpp"
#include "local/image_helper/pack.hpp"

namespace sandfork::images {
namespace {

constexpr const char* kUnfinished = "layer";

/// Writes one stream of zstd to a file.
class Compressor {
 public:
  explicit Compressor(int file) {
    require(archive_write_set_format_raw(archive_.get()));
    require(archive_write_add_filter_zstd(archive_.get()));
    require(archive_write_set_bytes_per_block(archive_.get(), 0));
    require(archive_write_open_fd(archive_.get(), file));
    const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> only(archive_entry_new(),
                                                                             &archive_entry_free);
    archive_entry_set_filetype(only.get(), AE_IFREG);
    require(archive_write_header(archive_.get(), only.get()));
  }

  void write(std::string_view bytes) {
    require(archive_write_data(archive_.get(), bytes.data(), bytes.size()));
  }
  void finish() { require(archive_write_close(archive_.get())); }

 private:
  void require(la_ssize_t status) const {
    if (status < 0) fail_errno("write a layer", {}, archive_errno(archive_.get()));
  }

  std::unique_ptr<archive, decltype(&archive_write_free)> archive_{archive_write_new(),
                                                                   &archive_write_free};
};

std::string digest_of_file(int dir, const std::string& name) {
  const Fd file = open_at(dir, name);
  Sha256 hash;
  std::string buffer(kChunkSize, '\0');
  while (const std::size_t count = read_some(file.get(), buffer, "a layer"))
    hash.add({buffer.data(), count});
  return hash.finish();
}

}  // namespace

LayerWriter::LayerWriter(int layout, std::string subject, store::Reporter& reporter)
    : layout_(layout), subject_(std::move(subject)), reporter_(&reporter) {
  make_dirs(layout, "blobs/sha256");
}

std::string LayerWriter::pack(const store::Pin& layer, const Sink& sink) {
  Sha256 hash;
  Packer packer(
      [&](std::string_view bytes) {
        hash.add(bytes);
        sink(bytes);
        total_ += bytes.size();
        reporter_->step_if_slow("Packing " + subject_ + ": " + std::to_string(total_ >> 20U) +
                                " MiB");
      },
      Packer::Kind::layer);
  packer.add_tree(store::View(std::span(&layer, 1)));
  packer.finish();
  return hash.finish();
}

Blob LayerWriter::keep(const Fd& file, const std::string& digest) const {
  check(rename_directly(layout_, kUnfinished, layout_, blob_path(digest)), "write a layer");
  return {blob_path(digest), digest, static_cast<std::uint64_t>(stat_of(file.get()).st_size)};
}

Blob LayerWriter::write_plain(const store::Pin& layer) {
  const Fd file = open_at(layout_, kUnfinished, {O_WRONLY | O_CREAT | O_EXCL, 0600});
  return keep(
      file, pack(layer, [&](std::string_view bytes) { write_all(file.get(), bytes, "a layer"); }));
}

Blob LayerWriter::write_compressed(const store::Pin& layer) {
  const Fd file = open_at(layout_, kUnfinished, {O_WRONLY | O_CREAT | O_EXCL, 0600});
  Compressor zstd(file.get());
  std::string diff_id = pack(layer, [&](std::string_view bytes) { zstd.write(bytes); });
  zstd.finish();
  Blob blob = keep(file, digest_of_file(layout_, kUnfinished));
  blob.diff_id = std::move(diff_id);
  return blob;
}

std::vector<std::string> write_layout(int dir, const records::ImageRecord& image,
                                      const store::Stack& stack, store::Reporter& reporter) {
  LayerWriter writer(dir, image.name, reporter);
  std::vector<Blob> layers;
  std::vector<std::string> digests;
  for (const store::Pin& layer : std::views::reverse(stack))
    digests.push_back(layers.emplace_back(writer.write_plain(layer)).digest);
  write_manifest(dir, image, layers);
  return digests;
}

}  // namespace sandfork::images
