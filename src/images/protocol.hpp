// What the library says to the image helper. The answer is any number of `Report`, then `Imported`.
// The helper gives up, and cleans up, when the client stops sending.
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

struct Report {
  static constexpr std::uint32_t kType = 302;
  std::string text{};
  bool is_notice = false;
  static auto fields(auto& m) { return std::tie(m.text, m.is_notice); }
};

struct Imported {
  static constexpr std::uint32_t kType = 303;
  /// The text of its `ImageRecord`.
  std::string record{};
  static auto fields(auto& m) { return std::tie(m.record); }
};

}  // namespace sandfork::images
