// The records that providers keep about sandboxes, snapshots and images, with their JSON form and
// their conversions to the API's structs. A published snapshot's or image's record never changes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <sandfork/sandbox.hpp>

#include "base/sys/procfs.hpp"
#include "base/sys/subordinate_ids.hpp"

namespace sandfork::records {

/// The version in every record. Raise it when an older release would misread a newer one's records.
inline constexpr int kFormat = 3;

/// Where the store keeps one kind of record, and what messages and ids call that kind.
struct Kind {
  const char* folder;
  const char* noun;
  const char* id_prefix;
};

/// How a field is treated when its record is written and read.
enum class Presence {
  required,        ///< A record that lacks it is damaged.
  defaulted,       ///< A record that lacks it gets the member's default.
  unless_default,  ///< The default is not written either. Use this for a new field.
};

/// One entry of a field list. `member(x)` is the member of that name in any struct that has one.
template <bool IsOption, class Member>
struct Field {
  std::bool_constant<IsOption> is_option;
  const char* name;
  Presence presence;
  Member member;
};

// Each stored struct has one field list, its overload of `with_fields`. The list drives the JSON,
// whose keys are the members' names, and the conversions to the API's structs. An `OPTION` is a
// `FIELD` that also takes its value from the member of `CreateOptions` with the same name.
#define SANDFORK_STORED(is_option, name, presence)              \
  Field {                                                       \
    std::bool_constant<is_option>(), #name, Presence::presence, \
        [](auto& x) -> decltype((x.name)) { return x.name; }    \
  }
#define FIELD(name, presence) SANDFORK_STORED(false, name, presence)
#define OPTION(name, presence) SANDFORK_STORED(true, name, presence)

auto with_fields(const IdRange&, const auto& use) {
  return use(FIELD(first_uid, required), FIELD(first_gid, required));
}
auto with_fields(const ProcessIdentity&, const auto& use) {
  return use(FIELD(boot, required), FIELD(pid, required), FIELD(started, required));
}
auto with_fields(const NetworkPolicy&, const auto& use) {
  return use(FIELD(mode, required), FIELD(allow, defaulted), FIELD(deny, defaulted));
}
auto with_fields(const Secret&, const auto& use) {
  return use(FIELD(variable, required), FIELD(url, required), FIELD(header, unless_default));
}
auto with_fields(const Limits&, const auto& use) {
  return use(OPTION(cpus, required), OPTION(memory, required), OPTION(pids, required),
             OPTION(disk, required), OPTION(ttl, required));
}

struct StoreRecord {
  IdRange ids{};
};
auto with_fields(const StoreRecord&, const auto& use) { return use(FIELD(ids, required)); }

/// The settings that a snapshot or a fork passes on to the sandboxes created from it.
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
  /// The text of `CreateOptions::host_env`. A snapshot never stores these variables in `env`.
  Env host_env{};
  /// Whether the files include the host's certificates. A template's never do.
  bool trusts_host_ca = false;

  /// Return `env` and `image_env`, plus the variables that point to the host's certificates.
  Env all_env() const;
  Env all_image_env() const;
};
auto with_fields(const Settings&, const auto& use) {
  return use(FIELD(image, defaulted), OPTION(cwd, defaulted), OPTION(user, defaulted),
             OPTION(env, defaulted), OPTION(network, defaulted), OPTION(host_ports, defaulted),
             OPTION(secrets, defaulted), OPTION(limits, defaulted),
             OPTION(rename_assist, defaulted), FIELD(image_env, defaulted),
             FIELD(host_env, defaulted), FIELD(trusts_host_ca, defaulted));
}

/// Removes the variables that the user gave from settings that are about to be exported; `with_env`
/// removes only those of `host_env`. Their names stay in `host_env`. Returns a notice for the user,
/// which is empty if nothing was removed.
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
  /// The JSON of `config` in the image's OCI configuration, which a push passes on.
  std::string oci_config{};
};
auto with_fields(const ImageRecord&, const auto& use) {
  return use(FIELD(id, required), FIELD(name, defaulted), FIELD(created, defaulted),
             FIELD(digest, defaulted), FIELD(recipe, defaulted), FIELD(size, defaulted),
             FIELD(user, defaulted), FIELD(env, defaulted), FIELD(origin, defaulted),
             FIELD(is_cached, defaulted), FIELD(working_dir, defaulted),
             FIELD(entrypoint, defaulted), FIELD(oci_config, defaulted));
}

/// A port of a sandbox that is exposed on the host's loopback whenever the sandbox runs.
struct PortRecord {
  std::uint16_t port = 0;
  std::uint16_t host_port = 0;
  bool any_user = false;
};
auto with_fields(const PortRecord&, const auto& use) {
  return use(FIELD(port, required), FIELD(host_port, required), FIELD(any_user, required));
}

struct SandboxRecord {
  static constexpr Kind kKind{"sandboxes", "sandbox", "sb"};
  std::string id{};
  std::string name{};
  Time created{};
  /// The id of the snapshot that the sandbox was created from, if any.
  std::string from{};
  Settings settings{};
  Labels labels{};
  bool durable = false;
  /// The process that the sandbox ends with. A detached sandbox has none.
  std::optional<ProcessIdentity> owner{};
  Timeout idle{};
  /// Exposed ports are not among the settings, so no snapshot or fork inherits them.
  std::vector<PortRecord> exposed{};
};
auto with_fields(const SandboxRecord&, const auto& use) {
  return use(FIELD(id, required), OPTION(name, defaulted), FIELD(created, defaulted),
             FIELD(from, defaulted), FIELD(settings, defaulted), OPTION(labels, defaulted),
             OPTION(durable, defaulted), FIELD(owner, defaulted), OPTION(idle, defaulted),
             FIELD(exposed, defaulted));
}

/// Temporary snapshots have a prefix of their own, so they are found without reading any record.
inline constexpr const char* kTemporaryPrefix = "tmp";

struct SnapshotRecord {
  static constexpr Kind kKind{"snapshots", "snapshot", "snap"};
  std::string id{};
  std::string name{};
  Time created{};
  std::string source{};
  Settings settings{};
  /// The process that will delete a temporary snapshot. Such snapshots are not listed.
  std::optional<ProcessIdentity> owner{};
};
auto with_fields(const SnapshotRecord&, const auto& use) {
  return use(FIELD(id, required), FIELD(name, required), FIELD(created, required),
             FIELD(source, required), FIELD(settings, required), FIELD(owner, required));
}

#undef OPTION
#undef FIELD
#undef SANDFORK_STORED

template <class Record>
std::string to_text(const Record& record);

/// Fails with `damaged`, or with `unsupported` for a newer format. `subject` names the record's
/// owner in those errors.
template <class Record>
Record from_text(const std::string& text, const std::string& subject);

/// Makes the record of a new sandbox, without an owner. `inherited` comes from its image, or from
/// the snapshot with the id `from`, and the options override it.
SandboxRecord new_sandbox_record(std::string id, std::string from, Settings inherited,
                                 const CreateOptions& options);
/// Returns the options that would give a sandbox these settings, so that they can be validated.
CreateOptions to_options(const Settings& settings);
SandboxInfo to_info(const SandboxRecord& record, SandboxStatus status);
Snapshot to_snapshot(const SnapshotRecord& record);
Image to_image(const ImageRecord& record);

std::optional<PortRecord> find_port(const SandboxRecord& record, std::uint16_t port);
void forget_port(SandboxRecord& record, std::uint16_t port);

}  // namespace sandfork::records
