// The messages between the library and the store helper. Any number of `ProgressReport` may come
// before an answer, and the helper gives up when the client stops sending. base/ipc/channel.hpp has
// the rule on message numbers.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <sandfork/diff.hpp>

#include "api/workspace_diff.hpp"
#include "base/ipc/channel.hpp"

namespace sandfork::store {

struct ProgressReport {
  static constexpr std::uint32_t kType = 400;
  std::string text{};
  bool is_notice = false;
  static auto fields(auto& m) { return std::tie(m.text, m.is_notice); }
};

/// Starts background maintenance. Answer: `Done`, before the work begins.
struct Maintain {
  static constexpr std::uint32_t kType = 401;
};

/// Collects garbage. Answer: `Collected` for each thing that was removed, then `Done`.
struct Collect {
  static constexpr std::uint32_t kType = 402;
};

struct Collected {
  static constexpr std::uint32_t kType = 403;
  std::string id{};
  std::string message{};
  static auto fields(auto& m) { return std::tie(m.id, m.message); }
};

/// Measures disk usage. Answer: `Measured` for each kind of item, then `Done`.
struct Measure {
  static constexpr std::uint32_t kType = 404;
};

struct Measured {
  static constexpr std::uint32_t kType = 405;
  std::string kind{};
  std::uint64_t count = 0;
  std::uint64_t bytes = 0;
  static auto fields(auto& m) { return std::tie(m.kind, m.count, m.bytes); }
};

/// Compares two layers. Answer: for each change, `Changed` and its patch as `Data`; then `Done`.
struct Diff {
  static constexpr std::uint32_t kType = 408;
  std::string before{};
  std::string after{};
  /// The remaining fields mean what they do in `DiffOptions`.
  bool with_patches = false;
  std::string within{};
  std::vector<std::string> paths{};
  bool binary = false;
  std::optional<std::size_t> max_patch_bytes{};
  static auto fields(auto& m) {
    return std::tie(m.before, m.after, m.with_patches, m.within, m.paths, m.binary,
                    m.max_patch_bytes);
  }
};

/// Compares a sandbox's current files with a layer. It comes with a connection to the sandbox's
/// keeper, and is answered like `Diff`. If that keeper has gone, the helper hangs up.
struct DiffSandbox {
  static constexpr std::uint32_t kType = 412;
  /// `diff.after` is empty. An empty `diff.before` means the layer that the sandbox was created
  /// from.
  Diff diff{};
  static auto fields(auto& m) { return std::tie(m.diff); }
};

/// The helper sends this to the sandbox's keeper. Answer: `FilesHeld`. The sandbox's files then
/// stay unchanged until the helper stops sending.
struct HoldFiles {
  static constexpr std::uint32_t kType = 413;
  /// Whether the files will be compared with a snapshot.
  bool since_snapshot = false;
  static auto fields(auto& m) { return std::tie(m.since_snapshot); }
};

struct FilesHeld {
  static constexpr std::uint32_t kType = 414;
  std::string layer{};
  std::string origin{};
  /// The names of the files that file calls are still writing.
  std::vector<std::string> unfinished{};
  static auto fields(auto& m) { return std::tie(m.layer, m.origin, m.unfinished); }
};

/// Compares the workspace in two layers. It is answered like `Diff`.
struct DiffWorkspace {
  static constexpr std::uint32_t kType = 409;
  std::string before{};
  std::string after{};
  WorkspaceDiffOptions options{};
  static auto fields(auto& m) { return std::tie(m.before, m.after, m.options); }
};

/// A `FileDiff` without its patch, which can be larger than a message.
struct Changed {
  static constexpr std::uint32_t kType = 410;
  Change::Kind kind = Change::Kind::modified;
  std::string path{};
  FileType type = FileType::other;
  Omission omission = Omission::none;
  std::uint32_t ignored_length = 0;
  static auto fields(auto& m) {
    return std::tie(m.kind, m.path, m.type, m.omission, m.ignored_length);
  }
};

/// Publishes a snapshot with the files of the layer `base`, but with these absolute paths as they
/// are in the layer `source`. Answer: `Done`.
struct CombineSnapshots {
  static constexpr std::uint32_t kType = 411;
  std::string base{};
  std::string source{};
  std::vector<std::string> paths{};
  /// The text of the new snapshot's `SnapshotRecord`.
  std::string record{};
  static auto fields(auto& m) { return std::tie(m.base, m.source, m.paths, m.record); }
};

}  // namespace sandfork::store
