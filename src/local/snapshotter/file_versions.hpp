// Compares a file with its previous version, and keeps a large file as the blocks that differ.
#pragma once

#include <map>
#include <memory>
#include <optional>

#include "local/common/store/full_copies.hpp"
#include "local/snapshotter/workers.hpp"

namespace sandfork::snapshotter {

/// A smaller file is always copied whole.
inline constexpr off_t kLargeFile = off_t{4} << 20U;

/// Brings a copy up to date with `source`, and returns the ranges that it changed.
ByteRanges update_copy(int source, int copy, const std::string& name, const Workers& workers);

/// The files that one new layer is to store as block deltas.
class FileVersions {
 public:
  enum class Outcome : std::uint8_t { unchanged, stored, needs_whole_copy };

  /// `base` is the layer below the new one.
  FileVersions(const store::Store& store, std::string base, const Workers& workers,
               OnCopied on_copied)
      : store_(&store),
        base_(std::move(base)),
        workers_(&workers),
        on_copied_(std::move(on_copied)) {}

  /// Compares `source` with what the base, or an earlier pass, has under the file's first name.
  /// With `may_store`, it keeps a change that is small enough.
  Outcome update(const File& file, int source, bool may_store);
  bool has(const Entry& entry) const { return deltas_.contains(&entry); }
  void forget(const Entry& entry) { deltas_.erase(&entry); }
  void clear() { deltas_.clear(); }

  /// Writes the deltas into the layer, whose tree must have their directories.
  void write(const store::LayerDraft& layer);

 private:
  struct Delta {
    Link link;
    std::unique_ptr<store::FullCopyDraft> copy;
    ByteRanges changed;
    /// The size of the deltas between this one and the file's whole version.
    off_t bytes_below;
  };

  bool has_room_for(const std::string& path) const;

  const store::Store* store_;
  std::string base_;
  const Workers* workers_;
  OnCopied on_copied_;
  std::map<const Entry*, Delta> deltas_;
};

}  // namespace sandfork::snapshotter
