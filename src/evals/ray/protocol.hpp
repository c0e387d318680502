// What `eval --ray` and a node say to each other. Ray carries it unread. Both ends must be of one
// release, so there is no format to keep.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/ipc/wire.hpp"

namespace sandfork::ray {

struct ProjectFile {
  /// With its type.
  std::uint32_t mode = 0;
  std::int64_t modified = 0;
  /// Of a symlink, its target.
  std::string content{};
  static auto fields(auto& m) { return std::tie(m.mode, m.modified, m.content); }
};

/// What all attempts of one experiment at one eval read, by absolute path, with a folder before
/// what is in it.
struct ProjectFiles {
  std::vector<std::pair<std::string, ProjectFile>> files{};
  static auto fields(auto& m) { return std::tie(m.files); }
};

/// Each has a value, or is to be unset.
using Variables = std::vector<std::pair<std::string, std::optional<std::string>>>;

/// One attempt to make. It holds keys.
struct Order {
  /// First, so that any release can read it.
  std::string release{};
  /// As JSON, what the runner has filled in; and the agent's manifest.
  std::string attempt{};
  std::string setup{};

  /// Paths as in `ProjectFiles`. `task` is empty unless the eval is Harbor's.
  std::string project{};
  std::string task{};
  std::string script{};
  std::string replay{};
  Variables variables{};

  std::string repository{};
  /// The shipment of the snapshot to start from, if any; and these two of `Start::image`.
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
  /// These two say that no attempt was begun, so another node may be asked. After the first, the
  /// node may well fail other orders too. After the second, it cannot read this order's settings.
  unfit = 1,
  unreadable = 3,
  /// The attempt was begun, and may have been paid for, so no other node is to make it.
  broken = 4,
};

struct Outcome {
  /// The files of the attempt's record, by name.
  std::map<std::string, std::string> record{};
  /// In their place, the attempt as JSON, if the node could not write them.
  std::string result{};
  /// Of the snapshots that the record names.
  std::vector<std::string> shipments{};
  std::vector<std::string> notices{};
  static auto fields(auto& m) { return std::tie(m.record, m.result, m.shipments, m.notices); }
};

}  // namespace sandfork::ray
