// The client's side of images. Names may be in any spelling.
#pragma once

#include <filesystem>
#include <string>

#include <sandfork/image.hpp>
#include <sandfork/storage.hpp>

#include "base/wait.hpp"
#include "store/records.hpp"
#include "store/store.hpp"

namespace sandfork::local_provider {

/// The name under which an image is kept.
std::string stored_name(const std::string& reference);

store::ImageRecord resolve_image(const store::Store& store, const std::string& reference,
                                 PullPolicy policy, const Patience& patience,
                                 const OnProgress& on_progress);
store::ImageRecord pull_image(const store::Store& store, const std::string& reference,
                              const TaskOptions& options);
std::string push_image(const store::Store& store, const std::string& id,
                       const std::string& reference, bool with_env, const TaskOptions& options);
store::ImageRecord build_image(const store::Store& store, const std::filesystem::path& context,
                               const std::string& name, const BuildOptions& options);
store::ImageRecord tag_image(const store::Store& store, const std::string& id,
                             const std::string& name);
store::ImageRecord import_image(const store::Store& store, const Fd& archive,
                                const std::string& path, const std::string& name,
                                const TaskOptions& options);

/// Returns a file that `docker load` takes, in which the image is called `tag`.
Fd save_image(const std::string& home, const std::string& id, const std::string& tag,
              const TaskOptions& options);

Image to_image(const store::ImageRecord& record);

}  // namespace sandfork::local_provider
