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

/// The digest of each stack of these layers, from the lowest up, as `store::find_chain` takes it.
std::vector<std::string> chains_of(const std::vector<std::string>& diff_ids);

/// An OCI image on its way into the store. It stands on those of its layers that are there already.
class ImageDraft {
 public:
  /// `image` is its record, less the id, size and time.
  ImageDraft(const store::Store& store, records::ImageRecord image,
             std::vector<std::string> diff_ids);

  bool lacks_layers() const { return present_ < diff_ids_.size(); }
  /// Of the lowest layer that it lacks.
  const std::string& next_chain() const { return chains_.at(present_); }
  /// Puts an empty file in a layout for each blob that we need not have. skopeo and buildah then
  /// leave it out of a copy.
  void mark_unwanted(int layout) const { mark_unwanted(layout, known_blobs()); }
  /// For a caller who knows the digests of the blobs.
  void mark_unwanted(int layout, const std::vector<std::string>& blobs) const;

  // These need the outer namespace.

  /// Unpacks the layers that it lacks, and verifies their digests.
  void add_layers(int dir, const std::vector<Blob>& layers, store::Reporter& reporter);
  /// Lets others stand on its layers, and returns the topmost, which it holds while it lives.
  std::string share_layers(const store::Reporter& reporter);
  /// Under its name, in place of any other image.
  records::ImageRecord publish(const store::Reporter& reporter);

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
  /// The layers that we made, by their chain.
  std::map<std::string, std::string> made_;
  Tally tally_;
  std::uint64_t expanded_ = 0;
};

}  // namespace sandfork::images
