// References to images, read as Docker reads them.
#pragma once

#include <string>
#include <string_view>

namespace sandfork {

/// The one spelling under which an image is kept: without `docker.io/`, `library/` and `:latest`,
/// and without a tag beside a digest.
std::string short_image_name(std::string_view reference);

struct RemoteImage {
  /// With its port, if it has one.
  std::string registry;
  std::string repository;
  /// `:TAG` or `@DIGEST`.
  std::string version;

  static RemoteImage parse(std::string_view reference);
  std::string text() const { return registry + "/" + repository + version; }
};

/// This machine's, as images name it.
std::string_view image_architecture();

}  // namespace sandfork
