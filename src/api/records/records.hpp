// The JSON records of the store. Once a record is published, only a sandbox's network policy and
// ports can change.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <sandfork/provider.hpp>
#include <sandfork/types.hpp>

#include "base/sys/procfs.hpp"
#include "base/sys/subordinate_ids.hpp"

namespace sandfork::records {

/// In every record. It rises when an older release would misread what a newer one writes.
inline constexpr int kFormat = 2;

/// Where the records of one kind live, and what they are called.
struct Kind {
  const char* folder;
  const char* noun;
  const char* id_prefix;
};

struct StoreRecord {
  IdRange ids{};
};

/// What a snapshot passes on to the sandboxes created from it.
struct Settings {
  std::string image{};
  std::string cwd{};
  std::string user{};
  Env env{};
  NetworkPolicy network{NetworkMode::deny_all};
  std::vector<HostPort> host_ports{};
  std::vector<Secret> secrets{};
  Limits limits{};
  bool rename_assist = true;
  /// The image's variables. All other values of `env` may be secrets. Format 1 lacks it.
  Env image_env{};
  /// As in `CreateOptions`. A snapshot's record never has these variables in `env`.
  Env host_env{};
  /// Its files have the host's certificates. A template's never do.
  bool trusts_host_ca = false;

  /// `env` and `image_env`, each with the variables that name the bundle of certificates.
  Env all_env() const;
  Env all_image_env() const;
};

/// Removes the variables that were given, or with `with_env` only those of `host_env`, from
/// settings that are to leave the store. It leaves their names in `host_env`, and returns a notice
/// that is empty if there were none.
std::string withhold_variables(Settings& settings, bool with_env);

struct ImageRecord {
  static constexpr Kind kKind{"images", "image", "img"};
  std::string id{};
  std::string name{};
  Time created{};
  std::string digest{};
  std::string recipe{};
  std::uint64_t size = 0;
  std::string user{};
  Env env{};
  Image::Origin origin = Image::Origin::imported;
  bool is_cached = false;
  std::string working_dir{};
  std::vector<std::string> entrypoint{};
  /// The JSON of `config` in its OCI configuration, which a push passes on.
  std::string oci_config{};
};

/// A port of a sandbox that is exposed on the host's loopback whenever the sandbox runs.
struct PortRecord {
  std::uint16_t port = 0;
  std::uint16_t host_port = 0;
  bool any_user = false;
};

struct SandboxRecord {
  static constexpr Kind kKind{"sandboxes", "sandbox", "sb"};
  std::string id{};
  std::string name{};
  Time created{};
  /// The id of the snapshot it was created from, if any.
  std::string from{};
  Settings settings{};
  Labels labels{};
  bool durable = false;
  /// The process that the sandbox ends with. A detached sandbox has none.
  std::optional<ProcessIdentity> owner{};
  Timeout idle{};
  /// These are not among the settings, so no snapshot or fork inherits them.
  std::vector<PortRecord> exposed{};
};

/// Temporary snapshots have a prefix of their own, so they are found without reading any record.
inline constexpr const char* kTemporaryPrefix = "tmp";

struct SnapshotRecord {
  static constexpr Kind kKind{"snapshots", "snapshot", "snap"};
  std::string id{};
  std::string name{};
  Time created{};
  std::string source{};
  Settings settings{};
  /// Of a temporary snapshot, which is not listed: the process that is to delete it.
  std::optional<ProcessIdentity> owner{};
};

/// Whether JSON is shallow and small enough to parse. A record can come from someone else's export.
bool is_record_sized(const std::string& text);

template <class Record>
std::string to_text(const Record& record);

/// `subject` says whose record it is, in the errors `damaged` and `unsupported`.
template <class Record>
Record from_text(const std::string& text, const std::string& subject);

}  // namespace sandfork::records
