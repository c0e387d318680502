// Writes the layer of a live snapshot. On top of the last such layer, it shows what the manifest
// says. It stays a draft over any number of passes, each of which corrects it.
#pragma once

#include <atomic>
#include <optional>
#include <set>
#include <span>
#include <unordered_map>

#include "local/common/store/layers.hpp"
#include "local/snapshotter/file_versions.hpp"

namespace sandfork::snapshotter {

/// How far the current pass has come. The totals are 0 until it knows which files to copy.
struct CopyProgress {
  std::atomic<std::size_t> files = 0;
  std::atomic<off_t> bytes = 0;
  std::size_t total_files = 0;
  off_t total_bytes = 0;
};

class LayerWriter {
 public:
  /// `number` counts the snapshotter's layers from 1, and `base` is the layer below this one.
  LayerWriter(const store::Store& store, int upper, std::uint32_t number, std::string base,
              const Workers& workers);

  const CopyProgress& progress() const { return progress_; }

  // A scan calls these four.

  /// Puts the directory into the layer, with the attributes that it has at the end.
  void include(const Directory& directory) { draft_of(directory); }
  void add(const Directory& directory, NamedEntry& entry);
  void remove(const Directory& directory, const NamedEntry& entry);
  /// Says that the entry is about to be destroyed.
  void forget(const Entry& entry);

  /// Writes what the scan has found. A file that has moved since is left due for the next pass.
  void write(std::span<File* const> files);

  /// Seals the layer, and makes it the sandbox's live snapshot. Returns nothing if it is empty.
  std::optional<std::string> publish(const std::string& sandbox);
  /// Deletes the draft after a failure, and makes all that was in it due again.
  void start_over(Manifest& manifest);

 private:
  struct DraftDirectory {
    bool exists = false;
    bool is_opaque = false;
    /// The names that the base has and the manifest no longer has.
    std::set<std::string> removed{};
    /// The whiteouts that the layer needs, and those of them that have yet to be made.
    std::set<std::string> whiteouts{};
    std::set<std::string> unmade{};
  };

  store::LayerDraft& layer();
  DraftDirectory& draft_of(const Directory& directory);
  Fd open_in_layer(const Directory& directory) const;
  void make_directories();
  bool can_share_blocks();
  /// Handles a file that is unchanged or only partly changed. Returns false for any other.
  bool write_difference(File& file);
  void copy(File& file, int from, int to);

  const store::Store* store_;
  int upper_;
  std::uint32_t number_;
  std::string base_;
  const Workers* workers_;
  CopyProgress progress_;
  OnCopied count_bytes_ = [this](off_t bytes) {
    progress_.bytes += bytes;
    workers_->require_wanted();
  };
  std::optional<store::LayerDraft> layer_;
  FileVersions versions_;
  std::unordered_map<const Directory*, DraftDirectory> directories_;
  std::optional<bool> can_share_blocks_;
};

}  // namespace sandfork::snapshotter
