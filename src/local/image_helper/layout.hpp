#pragma once

#include <string>
#include <vector>

#include "api/records/records.hpp"
#include "local/common/store/helper.hpp"
#include "local/common/store/stack.hpp"
#include "local/image_helper/oci.hpp"

namespace sandfork::images {

/// Adds blobs to an OCI layout. The same layer gives the same blob, so a registry stores it once.
/// It needs the outer namespace.
class LayerWriter {
 public:
  /// `subject` is for messages.
  LayerWriter(int layout, std::string subject, store::Reporter& reporter);

  Blob write_plain(const store::Pin& layer);
  Blob write_compressed(const store::Pin& layer);

 private:
  /// Returns the digest of the tar.
  std::string pack(const store::Pin& layer, const Sink& sink);
  Blob keep(const Fd& file, const std::string& digest) const;

  int layout_;
  std::string subject_;
  store::Reporter* reporter_;
  std::uint64_t total_ = 0;
};

/// Writes a whole layout into an empty folder, with a plain layer for each of the stack's. Returns
/// their digests, the lowest first.
std::vector<std::string> write_layout(int dir, const records::ImageRecord& image,
                                      const store::Stack& stack, store::Reporter& reporter);

}  // namespace sandfork::images
