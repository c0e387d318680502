// The JSON of OCI and Docker images. What is read is hostile, and what is wrong with it is
// `invalid_input`.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "api/records/records.hpp"

namespace sandfork::images {

inline constexpr std::size_t kMaxLayers = 256;

struct ImageConfig {
  static ImageConfig parse(const std::string& text);

  /// All of the record that the configuration decides.
  records::ImageRecord record;
  /// The digests of its layers when they are not compressed, the lowest first.
  std::vector<std::string> diff_ids;
};

/// A file in an unpacked archive or layout.
struct Blob {
  std::string path;
  /// Empty if the archive gives none.
  std::string digest{};
  std::uint64_t size = 0;
  /// Of a layer that we have compressed with zstd: the digest of its tar.
  std::string diff_id{};
};

struct Manifest {
  Blob config;
  std::vector<Blob> layers;
};

/// Fails if its digest does not match.
std::string read_blob(int dir, const Blob& blob);
Fd open_blob(int dir, const Blob& blob);
std::string blob_path(const std::string& digest);

/// Whether an unpacked tar is an OCI archive or a `docker save` file.
bool is_saved_image(int dir);
/// Of the image for this machine. Where there are several, `name` chooses.
Manifest read_manifest(int dir, const std::string& name);

/// Completes a layout that has these layers.
void write_manifest(int dir, const records::ImageRecord& image, const std::vector<Blob>& layers);

}  // namespace sandfork::images
