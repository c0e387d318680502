// Writes the patch of one file, text or binary, in the format that `git apply` takes.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace sandfork::diff {

/// A file or symlink.
struct Blob {
  mode_t mode = 0;
  /// The file's content or the symlink's target. It is unset for a file that is too large to read.
  std::optional<std::string> content{};
};

/// The hash by which a repository names its objects.
enum class ObjectFormat : std::uint8_t { sha1, sha256 };

struct PatchStyle {
  /// Whether a binary file's data is included. Otherwise the patch only names the file.
  bool binary = false;
  ObjectFormat format = ObjectFormat::sha1;
  /// The most bytes that the patch may take.
  std::size_t room = SIZE_MAX;
};

/// Returns the patch of the relative `path`. It is empty if git would see no change, and nothing is
/// returned if it does not fit in the style's room.
std::optional<std::string> make_patch(const std::string& path, const std::optional<Blob>& before,
                                      const std::optional<Blob>& after, const PatchStyle& style);

/// Returns the patch with `edit` applied to the new content of each binary file of at most
/// `largest` bytes. Old content that `edit` would change is left out, so that part cannot be
/// reversed.
std::string edit_binary_files(std::string_view patch, std::size_t largest,
                              const std::function<std::string(const std::string&)>& edit);

/// Returns whether `git apply` accepts the path. It refuses any that could be taken for `.git`.
bool git_accepts_path(const std::string& path, bool is_symlink);

}  // namespace sandfork::diff
