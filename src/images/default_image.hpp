// The image named `default`, which is built on this machine by the script build-default-image.
#pragma once

#include <optional>
#include <string>

#include "store/records.hpp"

namespace sandfork::images {

inline constexpr std::string_view kDefaultImage = "default";
inline constexpr const char* kDebianKeyring = "/usr/share/keyrings/debian-archive-keyring.gpg";
inline constexpr const char* kHowToGetNode24 =
    "put micromamba (https://mamba.readthedocs.io) on PATH, and the default image is built again "
    "with Node.js 24 on its next use";

enum class NodeSource : std::uint8_t { conda_forge, debian };

/// The best that this machine offers.
NodeSource available_node_source();
std::string to_string(NodeSource source);

/// The record of a default image that is built now, less what depends on its files.
store::ImageRecord describe_default_image(NodeSource source);

/// Whether the image that has the name, if any, is to be replaced by a new build. One that the user
/// imported is not, nor one with Node.js 24 merely because micromamba has gone.
bool needs_building(const std::optional<store::ImageRecord>& image);

}  // namespace sandfork::images
