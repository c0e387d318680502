// Parses image references as Docker does.
#pragma once

#include <string>
#include <string_view>

namespace sandfork {

/// Returns the canonical spelling of a reference: without `docker.io/`, `library/` and `:latest`,
/// and without a tag beside a digest.
std::string short_image_name(std::string_view reference);

struct RemoteImage {
  /// The registry's host, with its port if it has one.
  std::string registry;
  std::string repository;
  /// `:TAG` or `@DIGEST`.
  std::string version;

  static RemoteImage parse(std::string_view reference);
  std::string text() const { return registry + "/" + repository + version; }
};

/// Returns this machine's architecture, as OCI images name it.
std::string_view image_architecture();

}  // namespace sandfork
