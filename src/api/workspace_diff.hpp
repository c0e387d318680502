// The types and the driver interface for comparing an agent's workspace, as git would show it.
#pragma once

#include <cstdint>
#include <stop_token>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include <sandfork/diff.hpp>

namespace sandfork {

/// The words with which messages describe `ErrorDetail::nested_too_deep`.
inline constexpr std::string_view kNestedTooDeep =
    "directories that are nested more than 1024 deep";

struct WorkspaceDiffOptions {
  /// An absolute path without symlinks.
  std::string workspace{};
  /// Whether an ignored file that was modified or deleted gets a patch too.
  bool with_ignored_edits = false;
  /// A line that sandfork has appended to AGENTS.md. The patches treat it as absent, since the
  /// user's copy lacks it.
  std::string added_line{};

  static auto fields(auto& m) { return std::tie(m.workspace, m.with_ignored_edits, m.added_line); }
};

/// Why a change is not in the workspace's patch.
enum class Omission : std::uint8_t {
  none,
  ignored,
  too_large,
  /// The entry is a directory whose content was not compared.
  too_deep,
  /// `git apply` refuses its name, or it is a socket or a FIFO.
  unfit_for_git,
  /// The patch would apply only after another change that was left out.
  dependent,
  /// A deleted `.git`, `__pycache__` or empty directory. It is no change worth listing, but it
  /// stays in a copy that is patched, where it can be in the way of a new file.
  unlisted,
};

struct FileDiff {
  Change::Kind kind = Change::Kind::modified;
  /// The path, relative to the workspace. The path of an empty directory ends with `/`.
  std::string path{};
  FileType type = FileType::other;
  Omission omission = Omission::none;
  /// For an ignored file: the length of the start of `path` that a rule names, with the `/` if that
  /// is a directory.
  std::uint32_t ignored_length = 0;
  std::string patch{};
};

/// A `ProviderDriver` also derives from this if it can compare workspaces where its snapshots lie.
/// On any other provider, the workspace is copied to this machine and compared here.
class WorkspaceDiffDriver {
 public:
  virtual ~WorkspaceDiffDriver() = default;

  /// An empty `since` means what the source of `snapshot` was created from.
  virtual std::vector<FileDiff> diff_workspace(const std::string& since,
                                               const std::string& snapshot,
                                               const WorkspaceDiffOptions& options,
                                               const std::stop_token& stop) = 0;
};

}  // namespace sandfork
