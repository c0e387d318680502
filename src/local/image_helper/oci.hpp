// Reads and writes the JSON documents of OCI and Docker images. The input is not trusted, and any
// fault in it fails with `invalid_input`.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "api/records/records.hpp"

namespace sandfork::images {

inline constexpr std::size_t kMaxLayers = 256;

struct ImageConfig {
  static ImageConfig parse(const std::string& text);

  /// The fields of the image's record that the configuration decides.
  records::ImageRecord record;
  /// The digests of the image's uncompressed layers, with the lowest first.
  std::vector<std::string> diff_ids;
};

/// A file in an unpacked archive or layout.
struct OciBlob {
  std::string path;
  /// The digest is empty if the archive gives none.
  std::string digest{};
  std::uint64_t size = 0;
  /// The digest of the tar, for a layer that sandfork has compressed with zstd.
  std::string diff_id{};
};

struct ImageManifest {
  OciBlob config;
  std::vector<OciBlob> layers;
};

/// Returns a blob's content, and fails if that does not match its digest.
std::string read_blob(int dir, const OciBlob& blob);
Fd open_blob(int dir, const OciBlob& blob);
std::string blob_path(const std::string& digest);

/// Whether an unpacked tar is an OCI archive or a `docker save` file.
bool is_saved_image(int dir);
/// Reads the manifest of the image for this machine. If there are several, `name` chooses one.
ImageManifest read_manifest(int dir, const std::string& name);

/// Completes an OCI layout that has these layers, with a configuration, a manifest and an index.
void write_manifest(int dir, const records::ImageRecord& image, const std::vector<OciBlob>& layers);

}  // namespace sandfork::images
