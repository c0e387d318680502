// Images, and the options for pulling and building them.
#pragma once

#include <cstdint>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include <sandfork/types.hpp>

namespace sandfork {

/// A root filesystem that sandboxes start from.
struct Image {
  enum class Origin { imported, pulled, built, recipe };

  std::string id{};
  /// The name, as short as Docker would show it: `docker.io/library/node:latest` is `node`.
  std::string name{};
  /// `sha256:` and the hash of the OCI configuration, which Docker calls the image's id. For an
  /// imported root filesystem, it is the hash of the tar.
  std::string digest{};
  Origin origin = Origin::imported;
  /// For the default image, its tag and the source of its Node.js.
  std::string recipe{};
  /// Whether it was pulled only because something needed it, so that `collect_templates` may drop
  /// it.
  bool is_cached = false;
  /// Sandboxes inherit `user` and `env`.
  std::string user{};
  Env env{};
  /// A sandbox gets this folder only if it is given as `cwd`.
  std::string working_dir{};
  /// The entrypoint is run only for a Harbor task.
  std::vector<std::string> entrypoint{};
  /// The bytes in its files, shared or not.
  std::uint64_t size = 0;
  Time created{};
};

std::string_view to_string(Image::Origin origin);

/// When an image is fetched from its registry. The default image is never fetched.
enum class PullPolicy { if_not_present, always, never };

std::string_view to_string(PullPolicy policy);

struct BuildOptions {
  /// Lets the `RUN` steps trust the certificates that this machine trusts.
  bool trust_host_ca = false;
  std::stop_token stop{};
  OnProgress on_progress{};
};

}  // namespace sandfork
