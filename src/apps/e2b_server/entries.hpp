// Files as E2B describes them.
#pragma once

#include <string>

#include "apps/e2b_server/envd.hpp"

namespace sandfork::e2b_server {

/// E2B keeps a file's metadata in the `user.` attributes that begin so.
inline constexpr std::string_view kMetadataPrefix = "e2b.";

Json describe(Errand& errand, const std::string& path, const FileInfo& info);
Json describe(Errand& errand, const std::string& path);

}  // namespace sandfork::e2b_server
