// Adds an OCI image to the store, layer by layer, and reuses the layers that are already there.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "local/common/store/helper.hpp"
#include "local/common/store/item.hpp"
#include "local/image_helper/oci.hpp"
#include "local/image_helper/unpack.hpp"

namespace sandfork::images {

/// Returns the OCI chain id of each layer, from the lowest up, as `store::find_chain` takes it.
std::vector<std::string> chains_of(const std::vector<std::string>& diff_ids);

class ImageDraft {
 public:
  /// `image` is the image's record, without the id, the size and the time.
  ImageDraft(const store::Store& store, records::ImageRecord image,
             std::vector<std::string> diff_ids);

  bool lacks_layers() const { return present_ < diff_ids_.size(); }
  /// Returns the chain id of the lowest layer that the store lacks.
  const std::string& next_chain() const { return chains_.at(present_); }
  /// Puts an empty file in an OCI layout for each blob that the store does not need. skopeo and
  /// buildah then leave that blob out of a copy.
  void mark_blobs_to_skip(int layout) const { mark_blobs_to_skip(layout, known_blobs()); }
  /// Does the same, given the digests of the image's compressed blobs.
  void mark_blobs_to_skip(int layout, const std::vector<std::string>& blobs) const;

  // The remaining functions need the outer namespace.

  /// Unpacks the layers that the store lacks, and verifies their digests.
  void add_layers(int dir, const std::vector<OciBlob>& layers, store::ProgressReporter& reporter);
  /// Lets other images reuse the new layers. Returns the topmost layer, which this draft holds.
  std::string share_layers(const store::ProgressReporter& reporter);
  /// Publishes the image, and replaces any other image of that name.
  records::ImageRecord publish(const store::ProgressReporter& reporter);

 private:
  void add_layer(const Source& source, const std::string& digest,
                 const std::function<void()>& on_work);
  std::vector<std::string> known_blobs() const;

  const store::Store* store_;
  store::Draft draft_;
  records::ImageRecord image_;
  std::vector<std::string> diff_ids_;
  std::vector<std::string> chains_;
  std::size_t present_ = 0;
  /// The ids of the new layers, by their chain ids.
  std::map<std::string, std::string> made_;
  UnpackTotals totals_;
  std::uint64_t expanded_ = 0;
};

}  // namespace sandfork::images
