// The messages between `eval --ray` and a node. Ray carries them unread. Both ends must run the
// same release, so the format need not be stable.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/ipc/wire.hpp"

namespace sandfork::ray {

struct ProjectFile {
  /// The permissions and the file type.
  std::uint32_t mode = 0;
  std::int64_t modified = 0;
  /// The file's bytes, or a symlink's target.
  std::string content{};
  static auto fields(auto& m) { return std::tie(m.mode, m.modified, m.content); }
};

/// The files that one experiment's attempts at one eval read, by absolute path, with each folder
/// before its contents.
struct ProjectFiles {
  std::vector<std::pair<std::string, ProjectFile>> files{};
  static auto fields(auto& m) { return std::tie(m.files); }
};

/// Each variable has a value, or is to be unset.
using Variables = std::vector<std::pair<std::string, std::optional<std::string>>>;

/// The request for one attempt. It holds API keys.
struct NodeRequest {
  /// The sender's version. It comes first, so that any release can read it.
  std::string release{};
  /// The attempt so far as JSON, and the agent's manifest.
  std::string attempt{};
  std::string setup{};

  /// These paths are spelt as in `ProjectFiles`. `task` is empty unless the eval is Harbor's.
  std::string project{};
  std::string task{};
  std::string script{};
  std::string replay{};
  Variables variables{};

  std::string repository{};
  /// The descriptor of the snapshot to start from, if any, and two fields of `StartPoint::image`.
  std::string start{};
  std::string image_user{};
  std::vector<std::string> entrypoint{};

  static auto fields(auto& m) {
    return std::tie(m.release, m.attempt, m.setup, m.project, m.task, m.script, m.replay,
                    m.variables, m.repository, m.start, m.image_user, m.entrypoint);
  }
};

/// The exit status of the node program, which python/sandfork/_ray_node.py reads. With any but
/// `made`, its output is the reason.
enum class NodeStatus {
  made = 0,
  /// `unfit` and `unreadable` say that no attempt began, so another node may be asked. An unfit
  /// node may well fail other requests too. `unreadable` is about this request's settings.
  unfit = 1,
  unreadable = 3,
  /// The attempt was begun, and may have been paid for, so no other node is to make it.
  broken = 4,
};

struct NodeResponse {
  /// The files of the attempt's record, by name.
  std::map<std::string, std::string> record{};
  /// The attempt as JSON, if the node could not write `record`.
  std::string result{};
  /// The descriptors of the snapshots that the record names.
  std::vector<std::string> descriptors{};
  std::vector<std::string> notices{};
  static auto fields(auto& m) { return std::tie(m.record, m.result, m.descriptors, m.notices); }
};

/// The argument that makes the heavy program call `run_node`.
inline constexpr std::string_view kNodeMode = "--node";

/// Reads a `NodeRequest` and `ProjectFiles` from stdin, each after its length in eight bytes, and
/// gives up when stdin ends. Prints a `NodeResponse`, whatever the verdict, or else the reason why
/// there is none. Returns a `NodeStatus` as the exit status.
int run_node() noexcept;

}  // namespace sandfork::ray
