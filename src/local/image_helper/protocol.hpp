// What the library says to the image helper. The answer is any number of `store::Report`, then
// `Imported`. The helper gives up, and cleans up, when the client stops sending.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "base/ipc/channel.hpp"

namespace sandfork::images {

/// Comes with the archive.
struct Import {
  static constexpr std::uint32_t kType = 300;
  std::string name{};
  /// For messages.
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

/// Answer: `Pushed`.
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

/// Of a snapshot. Answer: `Shipped`.
struct Ship {
  static constexpr std::uint32_t kType = 311;
  std::string id{};
  std::string repository{};
  /// Otherwise it is about to be deleted, and nothing that is fetched later will stand on it.
  bool stays = true;
  static auto fields(auto& m) { return std::tie(m.id, m.repository, m.stays); }
};

struct Shipped {
  static constexpr std::uint32_t kType = 312;
  /// The text of a `Shipment`.
  std::string shipment{};
  static auto fields(auto& m) { return std::tie(m.shipment); }
};

/// Of an adopted snapshot. Answer: `Done`.
struct Fetch {
  static constexpr std::uint32_t kType = 313;
  std::string id{};
  static auto fields(auto& m) { return std::tie(m.id); }
};

/// Answer: `Done`, with a file that `docker load` takes.
struct Save {
  static constexpr std::uint32_t kType = 310;
  std::string id{};
  /// The name that it has in the file.
  std::string tag{};
  static auto fields(auto& m) { return std::tie(m.id, m.tag); }
};

struct Build {
  static constexpr std::uint32_t kType = 309;
  std::string name{};
  /// An absolute path.
  std::string context{};
  std::string dockerfile{};
  /// The id of each image that it names.
  std::map<std::string, std::string> bases{};
  /// For its steps to trust.
  std::string certificates{};
  static auto fields(auto& m) {
    return std::tie(m.name, m.context, m.dockerfile, m.bases, m.certificates);
  }
};

/// Comes with the file to write. Answer: `Done`.
struct ExportSnapshot {
  static constexpr std::uint32_t kType = 304;
  std::string id{};
  std::string path{};
  /// A layer, or empty.
  std::string since{};
  bool with_env = false;
  static auto fields(auto& m) { return std::tie(m.id, m.path, m.since, m.with_env); }
};

/// As `Import`. The name may be empty.
struct ImportSnapshot {
  static constexpr std::uint32_t kType = 305;
  std::string name{};
  std::string path{};
  /// A snapshot's id, or empty.
  std::string onto{};
  static auto fields(auto& m) { return std::tie(m.name, m.path, m.onto); }
};

struct Imported {
  static constexpr std::uint32_t kType = 303;
  /// The text of its `ImageRecord` or `SnapshotRecord`.
  std::string record{};
  static auto fields(auto& m) { return std::tie(m.record); }
};

}  // namespace sandfork::images
