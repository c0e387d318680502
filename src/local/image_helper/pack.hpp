// Packs the store's layers into tars, for exported snapshots and for OCI layouts.
#pragma once

#include <map>
#include <string>
#include <vector>

#include <sandfork/types.hpp>

#include "api/records/records.hpp"
#include "base/archive/archive_writer.hpp"
#include "local/common/store/helper.hpp"
#include "local/common/store/layer_view.hpp"
#include "local/common/store/layers.hpp"
#include "local/image_helper/oci.hpp"

namespace sandfork::images {

/// Writes one tar. It refuses whatever `unpack` would refuse to read back.
class Packer {
 public:
  /// An archive is compressed with zstd. An OCI layer is plain, has whiteouts, and has no holes.
  enum class Kind : std::uint8_t { archive, layer };

  Packer(Sink sink, Kind kind);

  void add_text(const std::string& name, std::string_view text);
  /// Adds every entry except sockets, which a tar cannot hold.
  /// An OCI layer also needs the view of the layers `below` it.
  void add_tree(const store::View& root, const store::View& below = {});
  /// Adds the entries that may differ between two views, with deletions as in an OCI layer.
  void add_changes(const store::View& before, const store::View& after);
  void finish() { tar_.finish(); }

 private:
  using Entry = ArchiveWriter::Entry;

  static Entry describe(const std::string& path, const Stat& status);
  void add_directory_itself(int dir, const std::string& path);
  void add_directory(const store::View& dir, const store::View& below, const std::string& path);
  void add_entry(const store::View::Entry& found, const std::string& name, const std::string& path);
  void add_content(const Entry& entry, const Fd& file);
  void write_header(const Entry& entry);

  Kind kind_;
  ArchiveWriter tar_;
  std::map<ino_t, std::string> first_names_;
  std::uint64_t entries_ = 0;
  std::uint64_t bytes_ = 0;
};

/// The trees of a stack that make one OCI layer, and those below them, with the topmost first.
struct BlobSource {
  std::span<const store::Pin> trees;
  std::span<const store::Pin> below;
};

/// Divides the first `count` trees from `pin_stack` into OCI layers, and returns the lowest first.
/// Each tree gives one layer, with two exceptions:
///
/// - A sandbox's tree is packed together with those that replace or delete its files, so that no
///   deleted file leaves the machine.
/// - A pruned layer, or one with block deltas, is incomplete on its own. It is packed together with
///   all that lie above it.
std::vector<BlobSource> split_into_blobs(const store::Store& store,
                                         std::span<const store::Pin> stack, std::size_t count);

/// Adds blobs to an OCI layout. The same layer gives the same blob, so a registry stores it once.
/// It needs the outer namespace.
class BlobWriter {
 public:
  /// `subject` names what is being packed in progress reports.
  BlobWriter(int layout, std::string subject, store::ProgressReporter& reporter);

  OciBlob write_plain(const BlobSource& layer);
  OciBlob write_compressed(const BlobSource& layer);

 private:
  /// Writes the layer's tar to `sink`, and returns the tar's digest.
  std::string pack(const BlobSource& layer, const Sink& sink);
  OciBlob keep(const Fd& file, const std::string& digest) const;

  int layout_;
  std::string subject_;
  store::ProgressReporter* reporter_;
  std::uint64_t total_ = 0;
};

/// Writes a whole layout into an empty folder, with plain layers. Returns their digests.
std::vector<std::string> write_layout(int dir, const records::ImageRecord& image,
                                      const std::vector<BlobSource>& blobs,
                                      store::ProgressReporter& reporter);

}  // namespace sandfork::images
