#include "images/layout.hpp"

#include "base/errors.hpp"
#include "base/sha256.hpp"
#include "images/oci.hpp"
#include "images/pack.hpp"

namespace sandfork::images {

std::vector<std::string> write_layout(int dir, const store::ImageRecord& image,
                                      const store::Stack& stack, store::Reporter& reporter) {
  make_dirs(dir, "blobs/sha256");
  std::vector<Blob> layers;
  std::vector<std::string> digests;
  std::uint64_t total = 0;
  for (std::size_t level = stack.size(); level-- > 0;) {
    Blob blob{"layer"};
    const Fd file = open_at(dir, blob.path, {O_WRONLY | O_CREAT | O_EXCL, 0600});
    Sha256 hash;
    const auto write = [&](std::string_view bytes) {
      hash.add(bytes);
      write_all(file.get(), bytes, "a layer");
      blob.size += bytes.size();
      total += bytes.size();
      reporter.step_if_slow("Packing " + image.name + ": " + std::to_string(total >> 20U) + " MiB");
    };
    Packer packer(write, Packer::Kind::layer);
    packer.add_tree(store::View(std::span(stack).subspan(level, 1)));
    packer.finish();
    blob.digest = digests.emplace_back(hash.finish());
    check(rename_directly(dir, blob.path, dir, blob_path(blob.digest)), "write a layer");
    layers.push_back(std::move(blob));
  }
  write_manifest(dir, image, layers);
  return digests;
}

}  // namespace sandfork::images
