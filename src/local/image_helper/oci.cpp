#include "local/image_helper/oci.hpp"

#include "api/values/image_name.hpp"
#include "api/values/validate.hpp"
#include "base/errors.hpp"
#include "base/hash/sha256.hpp"
#include "base/json/json.hpp"
#include "base/sys/files.hpp"
#include "base/text/quantities.hpp"
#include "base/text/strings.hpp"

namespace sandfork::images {
namespace {

constexpr std::size_t kMaxJson = std::size_t{4} << 20U;
constexpr std::size_t kMaxJsonDepth = 32;
constexpr int kMaxIndexes = 4;

Json parse_document(const std::string& what, const std::string& text) {
  const auto [values, depth] = Json::shape_of(text);
  if (depth > kMaxJsonDepth) fail_input("its " + what + " is nested too deeply");
  if (values > Json::kMostValues) fail_input("its " + what + " has too many values");
  Json json = Json::parse(text);
  if (!json.is_object() && !json.is_array()) fail_input("its " + what + " is malformed");
  return json;
}

using HasType = bool (Json::*)() const;

Json require_type(const Json& value, HasType has_type, const std::string& name) {
  if (!(value.*has_type)())
    fail_input("its JSON is malformed: `" + name + "` is missing or has the wrong type");
  return value;
}

/// Returns a member that may be missing or null, which is what Go writes for an empty value.
Json optional_member(const Json& object, const char* key, HasType has_type) {
  const Json value = object[key];
  return value.is_null() ? value : require_type(value, has_type, key);
}

std::string text_member(const Json& object, const char* key) {
  return optional_member(object, key, &Json::is_text).text();
}

std::vector<std::string> texts_member(const Json& object, const char* key) {
  const Json array = optional_member(object, key, &Json::is_array);
  for (const Json& item : array.items()) require_type(item, &Json::is_text, key);
  return array.texts();
}

bool runs_here(const Json& platform) {
  const std::string os = text_member(platform, "os");
  const std::string architecture = text_member(platform, "architecture");
  return (os.empty() || os == "linux") &&
         (architecture.empty() || architecture == image_architecture());
}

OciBlob blob_of(const Json& descriptor) {
  const std::string digest = require_type(descriptor["digest"], &Json::is_text, "digest").text();
  return {blob_path(digest), digest};
}

Json choose_image(const std::vector<Json>& images, const std::string& name,
                  const std::function<std::vector<std::string>(const Json&)>& names_of) {
  if (images.empty()) fail_input("it has no image for linux/" + std::string(image_architecture()));
  std::vector<std::string> all;
  for (const Json& image : images) {
    for (const std::string& each : names_of(image)) {
      if (short_image_name(each) == name || name.ends_with(":" + each)) return image;
      all.push_back(each);
    }
  }
  if (images.size() == 1 || all.empty()) return images[0];
  fail_input("it holds several images; import it under one of their names: " +
             quote(join(all, " ")));
}

ImageManifest read_docker_save(int dir, const std::string& name) {
  const Json images = parse_document("manifest.json", read_blob(dir, {"manifest.json"}));
  const Json image =
      choose_image(require_type(images, &Json::is_array, "manifest.json").items(), name,
                   [](const Json& each) { return texts_member(each, "RepoTags"); });
  const std::string config = require_type(image["Config"], &Json::is_text, "Config").text();
  // Docker names the configuration file after its digest, but some other programs do not.
  const std::string digits = split_path(config).leaf.substr(0, split_path(config).leaf.find('.'));
  const bool is_digest = digits.size() == std::size_t{2} * SHA256_DIGEST_SIZE;
  ImageManifest manifest{{config, is_digest ? std::string(kDigestPrefix) + digits : ""}, {}};
  for (const std::string& path : texts_member(image, "Layers")) manifest.layers.push_back({path});
  return manifest;
}

std::vector<std::string> annotated_names(const Json& descriptor) {
  std::vector<std::string> names;
  for (const char* key : {"io.containerd.image.name", "org.opencontainers.image.ref.name"}) {
    const Json name = optional_member(descriptor["annotations"], key, &Json::is_text);
    if (name.is_text()) names.push_back(name.text());
  }
  return names;
}

ImageManifest read_layout(int dir, const std::string& name) {
  OciBlob next{"index.json"};
  for (int level = 0; level < kMaxIndexes; ++level) {
    const Json json = parse_document("manifest", read_blob(dir, next));
    if (!json["config"].is_null()) {
      ImageManifest manifest{blob_of(json["config"]), {}};
      for (const Json& layer : optional_member(json, "layers", &Json::is_array).items())
        manifest.layers.push_back(blob_of(layer));
      return manifest;
    }
    std::vector<Json> images =
        require_type(json["manifests"], &Json::is_array, "manifests").items();
    std::erase_if(images, [](const Json& each) { return !runs_here(each["platform"]); });
    next = blob_of(choose_image(images, name, annotated_names));
  }
  fail_input("its indexes are nested too deeply");
}

Json descriptor_of(const std::string& type, const OciBlob& blob) {
  return Json::object({{"mediaType", "application/vnd.oci.image." + type},
                       {"digest", blob.digest},
                       {"size", blob.size}});
}

/// Writes a document as a blob, and returns its descriptor.
Json add_document(int dir, const std::string& type, const Json& json) {
  const std::string text = json.dump();
  const std::string digest = digest_of(text);
  create_file(dir, blob_path(digest), text);
  return descriptor_of(type, {blob_path(digest), digest, text.size()});
}

}  // namespace

ImageConfig ImageConfig::parse(const std::string& text) {
  const Json json = parse_document("configuration", text);
  if (!runs_here(json)) {
    fail_input("it is for " + quote(json["os"].text() + "/" + json["architecture"].text()) +
               ", and this machine is linux/" + std::string(image_architecture()));
  }
  const Json run = json["config"];
  ImageConfig config{
      {.digest = digest_of(text),
       .user = text_member(run, "User"),
       .working_dir = text_member(run, "WorkingDir"),
       .entrypoint = texts_member(run, "Entrypoint"),
       .oci_config = run.is_object() ? run.dump() : ""},
      texts_member(require_type(json["rootfs"], &Json::is_object, "rootfs"), "diff_ids")};
  records::ImageRecord& record = config.record;
  if (record.user.empty()) record.user = "root";
  for (const auto& line : texts_member(run, "Env")) {
    if (const std::size_t equals = line.find('='); equals != std::string::npos)
      record.env[line.substr(0, equals)] = line.substr(equals + 1);
  }
  validate_user(record.user);
  validate_env(record.env);
  if (config.diff_ids.size() > kMaxLayers) fail_input("it has more than 256 layers");
  for (const std::string& digest : config.diff_ids) digits_of(digest);
  return config;
}

std::string blob_path(const std::string& digest) { return "blobs/sha256/" + digits_of(digest); }

Fd open_blob(int dir, const OciBlob& blob) {
  try {
    return open_regular(dir, blob.path, RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::not_found) throw;
    fail_input("it lacks " + quote(blob.path));
  }
}

std::string read_blob(int dir, const OciBlob& blob) {
  std::string text = read_all(open_blob(dir, blob).get(), kMaxJson, blob.path);
  if (!blob.digest.empty() && digest_of(text) != blob.digest)
    fail_input(quote(blob.path) + " does not match its digest");
  return text;
}

bool is_saved_image(int dir) {
  return (stat_at(dir, "oci-layout") || stat_at(dir, "manifest.json")) && !stat_at(dir, "etc") &&
         !stat_at(dir, "bin");
}

ImageManifest read_manifest(int dir, const std::string& name) {
  return stat_at(dir, "manifest.json") ? read_docker_save(dir, name) : read_layout(dir, name);
}

void write_manifest(int dir, const records::ImageRecord& image,
                    const std::vector<OciBlob>& layers) {
  // Docker runs no image that lacks a command.
  const Json inherited = image.oci_config.empty()
                             ? Json::object({{"Cmd", Json::array({"/bin/sh"})}})
                             : Json::parse(image.oci_config);
  std::vector<std::string> env;
  env.reserve(image.env.size());
  for (const auto& [name, value] : image.env)
    env.push_back(std::string(name).append("=").append(value));
  // Root is left unnamed, because the image may have no /etc/passwd in which to look it up.
  const Json run = inherited.with({{"User", image.user == "root" ? "" : image.user},
                                   {"WorkingDir", image.working_dir},
                                   {"Env", env}});
  const Json created = format_time(image.created);
  const Json step = Json::object({{"created", created}, {"created_by", "sandfork"}});
  const Json diff_ids = array_of(layers, [](const OciBlob& layer) {
    return layer.diff_id.empty() ? layer.digest : layer.diff_id;
  });
  const Json config =
      Json::object({{"created", created},
                    {"architecture", image_architecture()},
                    {"os", "linux"},
                    {"config", run},
                    {"history", std::vector(layers.size(), step)},
                    {"rootfs", Json::object({{"type", "layers"}, {"diff_ids", diff_ids}})}});
  const Json descriptors = array_of(layers, [](const OciBlob& layer) {
    return descriptor_of(layer.diff_id.empty() ? "layer.v1.tar" : "layer.v1.tar+zstd", layer);
  });
  const Json manifest = Json::object({{"schemaVersion", 2},
                                      {"mediaType", "application/vnd.oci.image.manifest.v1+json"},
                                      {"config", add_document(dir, "config.v1+json", config)},
                                      {"layers", descriptors}});
  const Json index =
      Json::object({{"schemaVersion", 2},
                    {"manifests", Json::array({add_document(dir, "manifest.v1+json", manifest)})}});
  create_file(dir, "index.json", index.dump());
  create_file(dir, "oci-layout", R"({"imageLayoutVersion":"1.0.0"})");
}

}  // namespace sandfork::images
