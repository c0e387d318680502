#pragma once

#include <filesystem>
#include <string>

#include <sandfork/image.hpp>

#include "base/wait.hpp"
#include "store/records.hpp"
#include "store/store.hpp"

namespace sandfork::local_provider {

/// Finds an image, and builds the default one if it must.
store::ImageRecord resolve_image(const store::Store& store, const std::string& reference,
                                 const Patience& patience, const OnProgress& on_progress);

store::ImageRecord import_image(const store::Store& store, const Fd& archive,
                                const std::string& path, const std::string& name,
                                const TaskOptions& options);

Image to_image(const store::ImageRecord& record);

}  // namespace sandfork::local_provider
