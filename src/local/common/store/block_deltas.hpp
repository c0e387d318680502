// Stores a version of a large file as the blocks in which it differs from the version below.
//
// A layer keeps such a block delta in its folder `deltas/`, under a hash of the file's path. The
// layer's tree has the file's directory but not the file. A delta lies just below the tree of its
// layer, so it counts only while no tree from there up has or hides that path.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/sys/file_content.hpp"
#include "local/common/store/layers.hpp"

namespace sandfork::store {

struct DeltaHeader {
  std::uint32_t format = 1;
  /// An id for this content of the file, under which its full copy is kept.
  std::string version{};
  /// The file's path from the sandbox's root, with no slash at the start.
  std::string path{};
  off_t size = 0;
  /// The parts of the file that the delta holds, in order.
  ByteRanges ranges{};
  static auto fields(auto& m) { return std::tie(m.format, m.version, m.path, m.size, m.ranges); }
};

/// An open delta. Its file has the owner, mode, times and extended attributes of the version.
struct BlockDelta {
  DeltaHeader header;
  Fd file;
  /// The index of its layer in the stack.
  std::size_t level = 0;
};

/// Returns the name of a path's delta in a layer's folder `deltas/`.
std::string delta_name(const std::string& path);
/// Lists the names of a layer's deltas, including those that no longer count.
std::vector<std::string> list_deltas(const Store& store, const std::string& layer);
/// Whether this layer or any below it has a delta.
bool has_deltas(const Store& store, const std::string& top);
/// Returns nothing if the layer has no such delta.
std::optional<BlockDelta> open_delta(const Store& store, const std::string& layer,
                                     const std::string& name);

/// Adds a delta to a layer's folder, with the header's ranges and the attributes of `source`.
void write_delta(int layer_folder, const DeltaHeader& header, int source);

/// A regular file as a stack stores it.
struct StoredFile {
  /// The topmost version that is in a tree, and the index of that tree.
  Fd base;
  std::size_t level = 0;
  /// The deltas above that version, with the newest first.
  std::vector<BlockDelta> deltas{};

  /// Writes the newest version, with its attributes, into an empty file.
  void rebuild(int to, const OnCopied& on_copied = {}) const;
};

// The `trees` below come from `pin_trees`.

/// Returns nothing if the stack shows no regular file at that path. It opens at most `limit`
/// deltas.
std::optional<StoredFile> find_stored_file(const Store& store, std::span<const Pin> trees,
                                           const std::string& path, std::size_t limit = SIZE_MAX);

/// Returns the newest delta of each file that the stack shows through a delta.
std::vector<BlockDelta> visible_deltas(const Store& store, std::span<const Pin> trees);

/// Adds one delta to a layer's folder that does what these do in turn, from the last to the first.
/// It is also right on top of any of their versions.
void combine_deltas(int layer_folder, std::span<const BlockDelta> deltas);

}  // namespace sandfork::store
