#include "api/records/records.hpp"

#include <nlohmann/json.hpp>

#include "api/values/template_name.hpp"
#include "base/errors.hpp"
#include "base/json/json.hpp"

template <>
struct nlohmann::adl_serializer<sandfork::Time> {
  static void to_json(json& out, sandfork::Time time) {
    out = std::chrono::nanoseconds(time.time_since_epoch()).count();
  }
  static void from_json(const json& in, sandfork::Time& time) {
    time = sandfork::Time(std::chrono::nanoseconds(in.get<std::int64_t>()));
  }
};

template <>
struct nlohmann::adl_serializer<std::chrono::milliseconds> {
  static void to_json(json& out, std::chrono::milliseconds time) { out = time.count(); }
  static void from_json(const json& in, std::chrono::milliseconds& time) {
    time = std::chrono::milliseconds(in.get<std::int64_t>());
  }
};

template <class T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(json& out, const std::optional<T>& value) {
    if (value) out = *value;
  }
  static void from_json(const json& in, std::optional<T>& value) {
    if (!in.is_null()) value = in.get<T>();
  }
};

template <>
struct nlohmann::adl_serializer<sandfork::NetworkPolicy> {
  static void to_json(json& out, const sandfork::NetworkPolicy& policy) {
    out = {{"mode", to_string(policy.mode)}, {"allow", policy.allow}, {"deny", policy.deny}};
  }
  static void from_json(const json& in, sandfork::NetworkPolicy& policy) {
    using sandfork::NetworkMode;
    const bool is_open = in.at("mode").get<std::string>() == to_string(NetworkMode::allow_all);
    policy.mode = is_open ? NetworkMode::allow_all : NetworkMode::deny_all;
    policy.allow = in.value("allow", policy.allow);
    policy.deny = in.value("deny", policy.deny);
  }
};

/// A number, or `[HOST, INSIDE]` if the two differ.
template <>
struct nlohmann::adl_serializer<sandfork::HostPort> {
  static void to_json(json& out, const sandfork::HostPort& port) {
    out = port.host == port.inside ? json(port.host) : json::array({port.host, port.inside});
  }
  static void from_json(const json& in, sandfork::HostPort& port) {
    port.host = (in.is_array() ? in.at(0) : in).get<std::uint16_t>();
    port.inside = (in.is_array() ? in.at(1) : in).get<std::uint16_t>();
  }
};

template <>
struct nlohmann::adl_serializer<sandfork::Secret> {
  static void to_json(json& out, const sandfork::Secret& secret) {
    out = {{"variable", secret.variable}, {"url", secret.url}};
    if (!secret.header.empty()) out["header"] = secret.header;
  }
  static void from_json(const json& in, sandfork::Secret& secret) {
    in.at("variable").get_to(secret.variable);
    in.at("url").get_to(secret.url);
    secret.header = in.value("header", "");
  }
};

namespace sandfork {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ProcessIdentity, boot, pid, started)
// NOLINTNEXTLINE(modernize-avoid-c-arrays,modernize-type-traits): in the macro.
NLOHMANN_JSON_SERIALIZE_ENUM(Image::Origin, {{Image::Origin::imported, "imported"},
                                             {Image::Origin::pulled, "pulled"},
                                             {Image::Origin::built, "built"},
                                             {Image::Origin::recipe, "recipe"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Limits, cpus, memory, pids, disk, ttl)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(IdRange, first_uid, first_gid)
}  // namespace sandfork

namespace sandfork::records {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StoreRecord, ids)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PortRecord, port, host_port, any_user)
// What is missing has its default, which is the closed choice.
// NOLINTBEGIN(misc-const-correctness): in the macro.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Settings, image, cwd, user, env, network,
                                                host_ports, secrets, limits, rename_assist,
                                                image_env, host_env, trusts_host_ca)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ImageRecord, id, name, created, digest, recipe,
                                                size, user, env, origin, is_cached, working_dir,
                                                entrypoint, oci_config)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(SandboxRecord, id, name, created, from, settings,
                                                labels, durable, owner, idle, exposed)
// NOLINTEND(misc-const-correctness)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SnapshotRecord, id, name, created, source, settings, owner)

bool is_record_sized(const std::string& text) {
  constexpr std::size_t kMaxDepth = 16;
  const auto [values, depth] = Json::shape_of(text);
  return depth <= kMaxDepth && values <= Json::kMostValues;
}

template <class Record>
std::string to_text(const Record& record) {
  nlohmann::json json = record;
  json["format"] = kFormat;
  if constexpr (std::is_same_v<Record, SnapshotRecord>) {
    for (const auto& [name, text] : record.settings.host_env) json["settings"]["env"].erase(name);
    if (record.name.starts_with(kTemplatePrefix)) json["settings"]["trusts_host_ca"] = false;
  }
  return json.dump() + "\n";
}

template <class Record>
Record from_text(const std::string& text, const std::string& subject) {
  const std::string damaged = "the record of " + subject + " is damaged";
  if (!is_record_sized(text)) fail(ErrorCode::damaged, damaged);
  try {
    const nlohmann::json json = nlohmann::json::parse(text);
    if (json.at("format").get<int>() > kFormat) {
      fail(ErrorCode::unsupported, subject + " was written by a newer sandfork; upgrade this one");
    }
    if (!std::is_same_v<Record, StoreRecord> && !json.contains("id"))
      fail(ErrorCode::damaged, damaged);
    return json.get<Record>();
  } catch (const nlohmann::json::exception&) {
    fail(ErrorCode::damaged, damaged);
  }
}

template std::string to_text(const StoreRecord&);
template std::string to_text(const ImageRecord&);
template std::string to_text(const SandboxRecord&);
template std::string to_text(const SnapshotRecord&);
template StoreRecord from_text(const std::string&, const std::string&);
template ImageRecord from_text(const std::string&, const std::string&);
template SandboxRecord from_text(const std::string&, const std::string&);
template SnapshotRecord from_text(const std::string&, const std::string&);

}  // namespace sandfork::records
