// The tags and the record of the image named `default`, which build-default-image builds locally.
#pragma once

#include <optional>
#include <string>

#include "api/records/records.hpp"

namespace sandfork::images {

inline constexpr std::string_view kDefaultImage = "default";
inline constexpr const char* kDebianKeyring = "/usr/share/keyrings/debian-archive-keyring.gpg";
inline constexpr const char* kHowToGetNode24 =
    "put micromamba (https://mamba.readthedocs.io) on PATH, and the default image is built again "
    "with Node.js 24 on its next use";

/// Returns the canonical name of the default image: `default` for the tag that this release pins,
/// and otherwise `default:TAG`. `SANDFORK_IMAGE_TAG` chooses the tag of a bare `default`. Other
/// images' names are returned unchanged.
std::string with_default_tag(const std::string& name);
/// Whether the name is `default` or `default:TAG`.
bool is_default_image(std::string_view name);
/// Returns the Debian suite of a default image. Fails if no recipe has the image's tag.
std::string debian_suite_of(const std::string& name);

enum class NodeSource : std::uint8_t { conda_forge, debian };

/// Returns the source of the newest Node.js that this machine can install.
NodeSource available_node_source();
std::string to_string(NodeSource source);

/// Returns the record for a new default image, without the fields that depend on its files.
records::ImageRecord describe_default_image(const std::string& name, NodeSource source);

/// Whether the default image is missing or out of date. An image that the user gave that name is
/// never rebuilt, and neither is one with Node.js 24 merely because micromamba has gone.
bool needs_building(const std::optional<records::ImageRecord>& image);

}  // namespace sandfork::images
