// Snapshots, and the options for taking, exporting and importing them.
#pragma once

#include <optional>
#include <stop_token>
#include <string>
#include <utility>

#include <sandfork/types.hpp>

namespace sandfork {

/// The saved files of a sandbox. It outlives that sandbox, and stays until it is deleted.
struct Snapshot {
  std::string id{};
  std::string name{};
  /// The id of the sandbox it was taken of.
  std::string source{};
  /// The name of the image that the source began with.
  std::string image{};
  Time created{};
  /// Why it cannot be restored. Empty if nothing is known to be wrong.
  std::string damage{};
};

/// A snapshot, or its id or name.
struct SnapshotRef {
  SnapshotRef() = default;
  // NOLINTBEGIN(google-explicit-constructor): each is a spelling of the same thing.
  SnapshotRef(const Snapshot& snapshot) : id_or_name(snapshot.id) {}
  SnapshotRef(std::string text) : id_or_name(std::move(text)) {}
  SnapshotRef(const char* text) : id_or_name(text) {}
  // NOLINTEND(google-explicit-constructor)

  std::string id_or_name;
};

struct SnapshotOptions {
  std::string name{};
  /// Waits until the snapshot would survive a power cut. Otherwise that flush only starts.
  bool sync = false;
  /// Cancels the copy of a busy local sandbox. Other snapshots run to their end.
  std::stop_token stop{};
  /// Hears how far the copy has come, if the snapshot takes more than a second.
  OnProgress on_progress{};
};

struct ExportOptions {
  /// Writes only what differs from this snapshot, so the file is small.
  std::optional<SnapshotRef> since{};
  std::stop_token stop{};
  OnProgress on_progress{};
  /// Includes the values of `env`, which are otherwise left out with a notice. The image's
  /// variables are always included, and the values of `host_env` never are.
  bool with_env = false;
};

struct ImportOptions {
  /// Default: the name it was exported with, if that is free.
  std::string name{};
  /// For a file that was exported `since` a snapshot: this store's copy of that snapshot.
  std::optional<SnapshotRef> onto{};
  std::stop_token stop{};
  OnProgress on_progress{};
};

}  // namespace sandfork
