// What the library says to the image helper. The answer is any number of `store::Report`, then
// `Imported`. The helper gives up, and cleans up, when the client stops sending.
#pragma once

#include <cstdint>
#include <string>

#include "base/channel.hpp"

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
};

/// Comes with the file to write. Answer: `Done`.
struct ExportSnapshot {
  static constexpr std::uint32_t kType = 304;
  std::string id{};
  std::string path{};
  static auto fields(auto& m) { return std::tie(m.id, m.path); }
};

/// As `Import`. The name may be empty.
struct ImportSnapshot {
  static constexpr std::uint32_t kType = 305;
  std::string name{};
  std::string path{};
  static auto fields(auto& m) { return std::tie(m.name, m.path); }
};

struct Imported {
  static constexpr std::uint32_t kType = 303;
  /// The text of its `ImageRecord` or `SnapshotRecord`.
  std::string record{};
  static auto fields(auto& m) { return std::tie(m.record); }
};

}  // namespace sandfork::images
