// The client's side of images. Names may be in any spelling.
#pragma once

#include <filesystem>
#include <string>

#include <sandfork/image.hpp>
#include <sandfork/storage.hpp>

#include "api/records/records.hpp"
#include "base/wait.hpp"
#include "local/common/store/store.hpp"

namespace sandfork::local_provider {

/// The name under which an image is kept.
std::string stored_name(const std::string& reference);

records::ImageRecord resolve_image(const store::Store& store, const std::string& reference,
                                   PullPolicy policy, const WaitContext& wait_context,
                                   const OnProgress& on_progress);
records::ImageRecord pull_image(const store::Store& store, const std::string& reference,
                                const TaskOptions& options);
std::string push_image(const store::Store& store, const std::string& id,
                       const std::string& reference, bool with_env, const TaskOptions& options);
records::ImageRecord build_image(const store::Store& store, const std::filesystem::path& context,
                                 const std::string& name, const BuildOptions& options);
records::ImageRecord tag_image(const store::Store& store, const std::string& id,
                               const std::string& name);
records::ImageRecord import_image(const store::Store& store, const Fd& archive,
                                  const std::string& path, const std::string& name,
                                  const TaskOptions& options);

/// Returns a file that `docker load` takes, in which the image is called `tag`.
Fd save_image(const std::string& home, const std::string& id, const std::string& tag,
              const TaskOptions& options);

Image to_image(const records::ImageRecord& record);

}  // namespace sandfork::local_provider
