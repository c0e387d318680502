#include "local/image_helper/oci.hpp"

#include <algorithm>
#include <ctime>

#include <nlohmann/json.hpp>

#include "api/values/image_name.hpp"
#include "api/values/validate.hpp"
#include "base/errors.hpp"
#include "base/hash/sha256.hpp"
#include "base/json/json.hpp"
#include "base/sys/files.hpp"
#include "base/text/strings.hpp"

namespace sandfork::images {
namespace {

using Json = nlohmann::json;

constexpr std::size_t kMaxJson = std::size_t{4} << 20U;
constexpr std::size_t kMaxDepth = 32;
constexpr int kMaxIndexes = 4;

[[noreturn]] void refuse(const std::string& reason) { fail(ErrorCode::invalid_input, reason); }

/// Gives the parsed text to `read`, which may take any shape for granted.
template <class Read>
auto reading(const std::string& what, const std::string& text, const Read& read) {
  const auto [values, depth] = sandfork::Json::shape_of(text);
  if (depth > kMaxDepth) refuse("its " + what + " is nested too deeply");
  if (values > sandfork::Json::kMostValues) refuse("its " + what + " has too many values");
  try {
    return read(Json::parse(text));
  } catch (const Json::exception&) {
    refuse("its " + what + " is malformed");
  }
}

/// Go writes null for what is empty.
template <class Value>
Value field(const Json& object, const char* key) {
  return object.contains(key) && !object[key].is_null() ? object[key].get<Value>() : Value();
}

bool runs_here(const Json& platform) {
  const auto os = field<std::string>(platform, "os");
  const auto architecture = field<std::string>(platform, "architecture");
  return (os.empty() || os == "linux") &&
         (architecture.empty() || architecture == image_architecture());
}

Blob blob_of(const Json& descriptor) {
  const std::string digest = descriptor.at("digest");
  return {blob_path(digest), digest};
}

const Json& choose(const Json& images, const std::string& name,
                   const std::function<std::vector<std::string>(const Json&)>& names_of) {
  if (images.empty()) refuse("it has no image for linux/" + std::string(image_architecture()));
  std::vector<std::string> all;
  for (const Json& image : images) {
    for (const std::string& each : names_of(image)) {
      if (short_image_name(each) == name || name.ends_with(":" + each)) return image;
      all.push_back(each);
    }
  }
  if (images.size() == 1 || all.empty()) return images.at(0);
  refuse("it holds several images; import it under one of their names: " + quote(join(all, " ")));
}

Manifest read_docker_save(int dir, const std::string& name) {
  return reading("manifest.json", read_blob(dir, {"manifest.json"}), [&](const Json& images) {
    const Json& image = choose(images, name, [](const Json& each) {
      return field<std::vector<std::string>>(each, "RepoTags");
    });
    const std::string config = image.at("Config");
    // It is named after its digest, but not by every program that writes such files.
    const std::string digits = split_path(config).leaf.substr(0, split_path(config).leaf.find('.'));
    const bool is_digest = digits.size() == std::size_t{2} * SHA256_DIGEST_SIZE;
    Manifest manifest{{config, is_digest ? std::string(kDigestPrefix) + digits : ""}, {}};
    for (const auto& path : field<std::vector<std::string>>(image, "Layers"))
      manifest.layers.push_back({path});
    return manifest;
  });
}

std::vector<std::string> annotated_names(const Json& descriptor) {
  std::vector<std::string> names;
  const auto annotations = field<Json>(descriptor, "annotations");
  for (const char* key : {"io.containerd.image.name", "org.opencontainers.image.ref.name"}) {
    if (annotations.contains(key)) names.push_back(annotations[key]);
  }
  return names;
}

Manifest read_layout(int dir, const std::string& name) {
  Blob next{"index.json"};
  for (int level = 0; level < kMaxIndexes; ++level) {
    const auto manifest =
        reading("manifest", read_blob(dir, next), [&](const Json& json) -> std::optional<Manifest> {
          if (json.contains("config")) {
            Manifest found{blob_of(json["config"]), {}};
            for (const Json& layer : field<Json>(json, "layers"))
              found.layers.push_back(blob_of(layer));
            return found;
          }
          Json fitting = Json::array();
          for (const Json& each : json.at("manifests")) {
            if (runs_here(field<Json>(each, "platform"))) fitting.push_back(each);
          }
          next = blob_of(choose(fitting, name, annotated_names));
          return std::nullopt;
        });
    if (manifest) return *manifest;
  }
  refuse("its indexes are nested too deeply");
}

Json describe(const std::string& type, const Blob& blob) {
  return {{"mediaType", "application/vnd.oci.image." + type},
          {"digest", blob.digest},
          {"size", blob.size}};
}

Blob add_blob(int dir, const Json& json) {
  const std::string text = json.dump();
  const std::string digest = digest_of(text);
  create_file(dir, blob_path(digest), text);
  return {blob_path(digest), digest, text.size()};
}

std::string rfc_3339(Time time) {
  const std::time_t seconds = std::chrono::system_clock::to_time_t(time);
  std::tm parts{};
  std::string text(64, '\0');
  text.resize(std::strftime(text.data(), text.size(), "%FT%TZ", ::gmtime_r(&seconds, &parts)));
  return text;
}

}  // namespace

ImageConfig ImageConfig::parse(const std::string& text) {
  return reading("configuration", text, [&](const Json& json) {
    if (!runs_here(json)) {
      refuse(
          "it is for " +
          quote(field<std::string>(json, "os") + "/" + field<std::string>(json, "architecture")) +
          ", and this machine is linux/" + std::string(image_architecture()));
    }
    const auto run = field<Json>(json, "config");
    ImageConfig config{{.digest = digest_of(text),
                        .user = field<std::string>(run, "User"),
                        .working_dir = field<std::string>(run, "WorkingDir"),
                        .entrypoint = field<std::vector<std::string>>(run, "Entrypoint"),
                        .oci_config = run.is_object() ? run.dump() : ""},
                       field<std::vector<std::string>>(json.at("rootfs"), "diff_ids")};
    records::ImageRecord& record = config.record;
    if (record.user.empty()) record.user = "root";
    for (const auto& line : field<std::vector<std::string>>(run, "Env")) {
      if (const std::size_t equals = line.find('='); equals != std::string::npos)
        record.env[line.substr(0, equals)] = line.substr(equals + 1);
    }
    validate_user(record.user);
    validate_env(record.env);
    if (config.diff_ids.size() > kMaxLayers) refuse("it has more than 256 layers");
    for (const std::string& digest : config.diff_ids) digits_of(digest);
    return config;
  });
}

std::string blob_path(const std::string& digest) { return "blobs/sha256/" + digits_of(digest); }

Fd open_blob(int dir, const Blob& blob) {
  try {
    return open_regular(dir, blob.path, RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::not_found) throw;
    refuse("it lacks " + quote(blob.path));
  }
}

std::string read_blob(int dir, const Blob& blob) {
  std::string text = read_all(open_blob(dir, blob).get(), kMaxJson, blob.path);
  if (!blob.digest.empty() && digest_of(text) != blob.digest)
    refuse(quote(blob.path) + " does not match its digest");
  return text;
}

bool is_saved_image(int dir) {
  return (stat_at(dir, "oci-layout") || stat_at(dir, "manifest.json")) && !stat_at(dir, "etc") &&
         !stat_at(dir, "bin");
}

Manifest read_manifest(int dir, const std::string& name) {
  return stat_at(dir, "manifest.json") ? read_docker_save(dir, name) : read_layout(dir, name);
}

void write_manifest(int dir, const records::ImageRecord& image, const std::vector<Blob>& layers) {
  // Docker runs no image that lacks a command.
  Json run = image.oci_config.empty() ? Json{{"Cmd", {"/bin/sh"}}} : Json::parse(image.oci_config);
  run["User"] = image.user == "root" ? "" : image.user;  // It may have no /etc/passwd.
  run["WorkingDir"] = image.working_dir;
  run["Env"] = Json::array();
  for (const auto& [name, value] : image.env)
    run["Env"].push_back(std::string(name).append("=").append(value));
  Json config{{"created", rfc_3339(image.created)},
              {"architecture", image_architecture()},
              {"os", "linux"},
              {"config", run},
              {"rootfs", {{"type", "layers"}}}};
  Json manifest{{"schemaVersion", 2}, {"mediaType", "application/vnd.oci.image.manifest.v1+json"}};
  for (const Blob& layer : layers) {
    const bool is_plain = layer.diff_id.empty();
    config["rootfs"]["diff_ids"].push_back(is_plain ? layer.digest : layer.diff_id);
    config["history"].push_back({{"created", config["created"]}, {"created_by", "sandfork"}});
    manifest["layers"].push_back(describe(is_plain ? "layer.v1.tar" : "layer.v1.tar+zstd", layer));
  }
  manifest["config"] = describe("config.v1+json", add_blob(dir, config));
  const Json index{
      {"schemaVersion", 2},
      {"manifests", Json::array({describe("manifest.v1+json", add_blob(dir, manifest))})}};
  create_file(dir, "index.json", index.dump());
  create_file(dir, "oci-layout", R"({"imageLayoutVersion":"1.0.0"})");
}

}  // namespace sandfork::images
