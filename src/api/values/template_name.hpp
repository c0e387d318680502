#pragma once

#include <string_view>

namespace sandfork {

/// How the name of a cached template starts. A provider must not take such a name from a file.
inline constexpr std::string_view kTemplatePrefix = "template-";
/// The same, for the state in which a step of a template failed.
inline constexpr std::string_view kFailurePrefix = "failed-";

}  // namespace sandfork
