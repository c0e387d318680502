// The image named `default`, which is built on this machine by the script build-default-image.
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

/// `default` for the tag that this release pins, and otherwise `default:TAG`. Any other name is
/// returned as it is. `default` itself follows `SANDFORK_IMAGE_TAG`.
std::string with_default_tag(const std::string& name);
/// Whether a name that has been through that is one of the default image.
bool is_default_image(std::string_view name);
/// Fails if no recipe has its tag.
std::string debian_suite_of(const std::string& name);

enum class NodeSource : std::uint8_t { conda_forge, debian };

/// The best that this machine offers.
NodeSource available_node_source();
std::string to_string(NodeSource source);

/// The record of a default image that is built now, less what depends on its files.
records::ImageRecord describe_default_image(const std::string& name, NodeSource source);

/// Whether the image that has the name, if any, is to be replaced by a new build. One that the user
/// put there is not, nor one with Node.js 24 merely because micromamba has gone.
bool needs_building(const std::optional<records::ImageRecord>& image);

}  // namespace sandfork::images
