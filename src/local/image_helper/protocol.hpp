// The messages between the library and the image helper. An answer is any number of
// `store::ProgressReport` and then `Imported`, unless the request says otherwise. The helper gives
// up, and cleans up, when the client stops sending.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "base/ipc/channel.hpp"

namespace sandfork::images {

/// Imports an image. The archive's descriptor comes with the message.
struct Import {
  static constexpr std::uint32_t kType = 300;
  std::string name{};
  /// The archive's path, which is used only in messages.
  std::string path{};
  static auto fields(auto& m) { return std::tie(m.name, m.path); }
};

/// Builds the default image, unless another process does so first.
struct BuildDefault {
  static constexpr std::uint32_t kType = 301;
  std::string name{};
  static auto fields(auto& m) { return std::tie(m.name); }
};

struct Pull {
  static constexpr std::uint32_t kType = 306;
  std::string name{};
  bool is_cached = false;
  static auto fields(auto& m) { return std::tie(m.name, m.is_cached); }
};

/// Pushes an image, or a snapshot as an image. Answer: `Pushed`.
struct Push {
  static constexpr std::uint32_t kType = 307;
  std::string id{};
  bool is_snapshot = false;
  std::string reference{};
  bool with_env = false;
  static auto fields(auto& m) { return std::tie(m.id, m.is_snapshot, m.reference, m.with_env); }
};

struct Pushed {
  static constexpr std::uint32_t kType = 308;
  std::string reference{};
  static auto fields(auto& m) { return std::tie(m.reference); }
};

/// Pushes a snapshot's layers so that another store can fetch them. Answer: `SnapshotShared`.
struct ShareSnapshot {
  static constexpr std::uint32_t kType = 311;
  std::string id{};
  std::string repository{};
  /// False if the snapshot is about to be deleted, so that no later fetch will reuse its layers.
  bool is_kept = true;
  static auto fields(auto& m) { return std::tie(m.id, m.repository, m.is_kept); }
};

struct SnapshotShared {
  static constexpr std::uint32_t kType = 312;
  /// The text of a `store::SharedSnapshot`.
  std::string text{};
  static auto fields(auto& m) { return std::tie(m.text); }
};

/// Downloads the files of an adopted snapshot. Answer: `Done`.
struct Fetch {
  static constexpr std::uint32_t kType = 313;
  std::string id{};
  static auto fields(auto& m) { return std::tie(m.id); }
};

/// Saves an image. Answer: `Done`, with a file that `docker load` accepts.
struct Save {
  static constexpr std::uint32_t kType = 310;
  std::string id{};
  /// The name that the image has in the file.
  std::string tag{};
  static auto fields(auto& m) { return std::tie(m.id, m.tag); }
};

struct Build {
  static constexpr std::uint32_t kType = 309;
  std::string name{};
  /// The absolute path of the build context.
  std::string context{};
  std::string dockerfile{};
  /// The id of each image that the Dockerfile names.
  std::map<std::string, std::string> bases{};
  /// Certificates in PEM for the build's steps to trust.
  std::string certificates{};
  static auto fields(auto& m) {
    return std::tie(m.name, m.context, m.dockerfile, m.bases, m.certificates);
  }
};

/// Exports a snapshot. The descriptor to write to comes with the message. Answer: `Done`.
struct ExportSnapshot {
  static constexpr std::uint32_t kType = 304;
  std::string id{};
  std::string path{};
  /// If this names a layer, only the changes since that layer are exported.
  std::string since{};
  bool with_env = false;
  static auto fields(auto& m) { return std::tie(m.id, m.path, m.since, m.with_env); }
};

/// Imports a snapshot, whose name may be empty. The archive's descriptor comes with the message.
struct ImportSnapshot {
  static constexpr std::uint32_t kType = 305;
  std::string name{};
  std::string path{};
  /// The id of the snapshot to which the archive's changes apply, or empty for a whole snapshot.
  std::string onto{};
  static auto fields(auto& m) { return std::tie(m.name, m.path, m.onto); }
};

struct Imported {
  static constexpr std::uint32_t kType = 303;
  /// The text of the new `ImageRecord` or `SnapshotRecord`.
  std::string record{};
  static auto fields(auto& m) { return std::tie(m.record); }
};

}  // namespace sandfork::images
