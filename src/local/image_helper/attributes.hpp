// Extended attributes that hold ids. An archive has a sandbox's ids, and a layer the outer ones.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace sandfork::images {

/// Returns nothing for an attribute that an archive may not set.
std::optional<std::string> attribute_for_layer(std::string_view name, std::string value);
std::string attribute_for_archive(std::string_view name, std::string value);

}  // namespace sandfork::images
