#include "remote/docker/docker_images.hpp"

#include <unistd.h>

#include <ctime>

#include <sandfork/local.hpp>

#include "api/values/dockerfile.hpp"
#include "api/values/image_name.hpp"
#include "api/values/validate.hpp"
#include "base/archive/archive_writer.hpp"
#include "base/errors.hpp"
#include "base/hash/sha256.hpp"
#include "base/ids.hpp"
#include "base/net/certificates.hpp"
#include "base/sys/files.hpp"
#include "base/sys/lock.hpp"
#include "base/text/lines.hpp"
#include "base/text/step_output.hpp"
#include "base/text/strings.hpp"
#include "local/client/provider.hpp"
#include "local/common/store/default_image.hpp"
#include "remote/docker/build_context.hpp"
#include "remote/docker/containers.hpp"

namespace sandfork::docker {
namespace {

constexpr std::string_view kIdPrefix = "docker-img-";
constexpr const char* kCopyRepository = "sandfork-local";
constexpr const char* kFlatRepository = "sandfork-flat";
constexpr const char* kCertificateRepository = "sandfork-host-ca";

/// Our id covers the name too, because Docker's id is the same for all the names of an image.
std::string id_for(const std::string& reference, const std::string& digest) {
  const std::string hash =
      Sha256().add_field(short_image_name(reference)).add_field(digest).finish();
  return std::string(kIdPrefix) + digits_of(hash).substr(0, 16);
}

Time parse_time(const std::string& text) {
  std::tm parts{};
  return ::strptime(text.c_str(), "%FT%T", &parts) != nullptr && parts.tm_year >= 70
             ? std::chrono::system_clock::from_time_t(::timegm(&parts))
             : Time();
}

/// Returns Docker's parameters `repo` and `tag`. The second may be a digest.
std::pair<std::string, std::string> split_reference(const std::string& reference) {
  const RemoteImage image = RemoteImage::parse(reference);
  return {image.registry + "/" + image.repository, image.version.substr(1)};
}

void report_progress(const OnProgress& on_progress, const std::string& text,
                     Progress::Kind kind = Progress::Kind::step) {
  if (on_progress) on_progress({kind, printable(text)});
}

/// Shows now and then what a pull or a push is doing.
std::function<void(const Json&)> show_status(const std::string& title,
                                             const OnProgress& on_progress) {
  Transcript transcript(
      [=](const std::string& line) { report_progress(on_progress, title + line); });
  transcript.begin("");
  return [transcript](const Json& message) mutable {
    transcript.add_line(": " + message["status"].text() + " " + message["id"].text());
  };
}

/// Pulls or pushes with the user's login. The daemon reports a registry's refusal as its own
/// failure, so only the text tells the kind.
void call_registry(const Engine& engine, const std::string& reference, remote::ApiRequest call,
                   const std::function<void(const Json&)>& on_message) {
  try {
    call.method = "POST";
    call.headers = {login_header(reference)};
    engine.follow(std::move(call), ErrorCode::unavailable, on_message);
  } catch (const Error& error) {
    const auto says = [words = lower_case(error.what())](const char* phrase) {
      return words.find(phrase) != std::string::npos;
    };
    if (says("no basic auth") || says("unauthorized") || says("denied")) {
      fail(ErrorCode::authentication, std::string(error.what()) +
                                          "; check the name, or run `docker login " +
                                          RemoteImage::parse(reference).registry + "`");
    }
    fail(says("toomanyrequests") ? ErrorCode::rate_limited : error.code(), error.what());
  }
}

Fd scratch_file(const std::string& home) {
  return open_at(make_dirs(AT_FDCWD, home, {.mode = 0700}).get(), ".", {O_RDWR | O_TMPFILE, 0600});
}

std::function<std::string()> stream_of(const Fd& file) {
  check(::lseek(file.get(), 0, SEEK_SET), "read a tar");
  return [&file] {
    std::string piece(kChunkSize, '\0');
    piece.resize(read_some(file.get(), piece, "a tar"));
    return piece;
  };
}

}  // namespace

Images::Images(const Engine& engine, std::string home, const std::string& owner)
    : engine_(&engine),
      home_(std::move(home)),
      copy_prefix_(kCopyRepository + (":" + owner) + "-"),
      flat_prefix_(kFlatRepository + (":" + owner) + "-") {}

std::optional<DockerImage> Images::inspect(const std::string& reference) const {
  const Json details = engine_->api().json_if_found({.path = "/images/" + reference + "/json"});
  if (details.is_null()) return std::nullopt;
  const Json config = details["Config"];
  const bool is_pulled = !details["RepoDigests"].items().empty();
  DockerImage image{{.id = id_for(reference, details["Id"].text()),
                     .name = short_image_name(reference),
                     .digest = details["Id"].text(),
                     .origin = is_pulled ? Image::Origin::pulled : Image::Origin::built,
                     .user = config["User"].text().empty() ? "root" : config["User"].text(),
                     .working_dir = config["WorkingDir"].text(),
                     .entrypoint = config["Entrypoint"].texts(),
                     .size = details["Size"].count(),
                     .created = parse_time(details["Created"].text())},
                    reference};
  for (const std::string& line : config["Env"].texts()) {
    if (const std::size_t at = line.find('='); at != std::string::npos)
      image.env[line.substr(0, at)] = line.substr(at + 1);
  }
  image.has_volumes = !config["Volumes"].members().empty();
  if (reference.starts_with(copy_prefix_)) {
    if (const auto original = find_local(reference.substr(copy_prefix_.size()), {})) {
      image.name = original->name;
      image.origin = original->origin;
      image.recipe = original->recipe;
    }
  }
  return image;
}

DockerImage Images::require(const std::string& reference) const {
  auto image = inspect(reference);
  if (!image) fail(ErrorCode::not_found, "Docker has no image " + quote(reference));
  return std::move(*image);
}

Env Images::tags() const {
  Env all;
  for (const Json& image : engine_->api().json({.path = "/images/json"}).items()) {
    const std::vector<std::string> tags = image["RepoTags"].texts();
    const bool is_tagged = !tags.empty() && !tags[0].starts_with('<');
    for (const std::string& name : is_tagged ? tags : image["RepoDigests"].texts()) {
      if (!name.starts_with('<')) all[name] = image["Id"].text();
    }
  }
  return all;
}

std::string Images::reference_for(const std::string& id_or_name) const {
  if (!id_or_name.starts_with(kIdPrefix)) return id_or_name;
  for (const auto& [name, digest] : tags()) {
    if (id_for(name, digest) == id_or_name) return name;
  }
  return id_or_name;
}

std::optional<Image> Images::find_local(const std::string& wanted,
                                        const TaskOptions& options) const {
  const bool is_default = images::is_default_image(local_provider::stored_name(wanted));
  if (!is_default && !stat_at(AT_FDCWD, home_ + "/store")) return std::nullopt;
  try {
    return local({home_}).resolve_image(wanted, PullPolicy::never, options);
  } catch (const Error& error) {
    if (is_default || error.code() != ErrorCode::not_found) fail(error.code(), error.what());
    return std::nullopt;
  }
}

DockerImage Images::load(const Image& local, const TaskOptions& options) const {
  const std::string reference = copy_prefix_ + local.id;
  if (auto image = inspect(reference)) return std::move(*image);
  const Lock lock = Lock::acquire(AT_FDCWD, home_);
  if (auto image = inspect(reference)) return std::move(*image);
  report_progress(options.on_progress,
                  "Loading the image " + local.name + " into Docker. This happens once.");
  const Fd file = local_provider::save_image(home_, local.id, reference, options);
  engine_->follow({.method = "POST",
                   .path = "/images/load",
                   .headers = {{"Content-Type", "application/x-tar"}},
                   .stream = stream_of(file),
                   .wait = {.stop = options.stop}},
                  ErrorCode::unavailable,
                  show_status("Loading " + local.name, options.on_progress));
  return require(reference);
}

void Images::import_tar(const Fd& file, const std::string& reference,
                        const WaitContext& wait) const {
  const std::size_t colon = reference.find(':');
  engine_->follow({.method = "POST",
                   .path = "/images/create",
                   .query = {{"fromSrc", "-"},
                             {"repo", reference.substr(0, colon)},
                             {"tag", reference.substr(colon + 1)}},
                   .headers = {{"Content-Type", "application/x-tar"}},
                   .stream = stream_of(file),
                   .wait = wait},
                  ErrorCode::unavailable, [](const Json&) {});
}

// No call of Docker's takes a volume off an image, but an export has its files and no settings. A
// sandbox needs no such setting, since its record has the image's user and variables.
std::string Images::without_volumes(const DockerImage& image, const TaskOptions& options) const {
  if (!image.has_volumes) return image.digest;
  const std::string reference = flat_prefix_ + digits_of(image.digest);
  if (const auto copy = inspect(reference)) return copy->digest;
  const Fd file = scratch_file(home_);
  const Lock lock = Lock::acquire(AT_FDCWD, home_);
  if (const auto copy = inspect(reference)) return copy->digest;
  report_progress(options.on_progress,
                  "Copying the image " + image.name +
                      " so that snapshots keep its volumes' files. This happens once.");
  const remote::ApiClient& api = engine_->api();
  const WaitContext wait{.stop = options.stop};
  const Json made = api.json(
      {.method = "POST",
       .path = "/containers/create",
       .json = Json::object({{"Image", image.digest}, {"Entrypoint", Json::array({"never-run"})}}),
       .limit = std::chrono::hours(1)});
  const std::string container = "/containers/" + api.required(made["Id"], "the container's id");
  const ScopeGuard remove([&] { api.send({"DELETE", container, {{"v", "1"}}}); });
  api.send({.path = container + "/export",
            .limit = std::nullopt,
            .wait = wait,
            .on_body = [&](std::string_view bytes) { write_all(file.get(), bytes, "a tar"); }});
  import_tar(file, reference, wait);
  return require(reference).digest;
}

DockerImage Images::resolve(const std::string& wanted, PullPolicy policy,
                            const TaskOptions& options) const {
  const bool is_default = images::is_default_image(local_provider::stored_name(wanted));
  const bool is_our_id = wanted.starts_with(kIdPrefix);
  if (auto image = is_default ? std::nullopt : inspect(reference_for(wanted))) {
    const bool can_move = image->origin == Image::Origin::pulled && !is_our_id &&
                          wanted.find('@') == std::string::npos;
    return policy == PullPolicy::always && can_move ? pull(wanted, options) : std::move(*image);
  }
  const auto local = find_local(wanted, options);
  if (local && (policy != PullPolicy::always || local->origin != Image::Origin::pulled))
    return load(*local, options);
  if (is_our_id || policy == PullPolicy::never) {
    fail(ErrorCode::not_found, "there is no image " + quote(wanted) + " in Docker" +
                                   (is_our_id ? "" : ", and the pull policy is `never`"));
  }
  return pull(wanted, options);
}

DockerImage Images::pull(const std::string& wanted, const TaskOptions& options) const {
  const auto [repository, version] = split_reference(wanted);
  trying_to("pull " + quote(wanted), [&] {
    call_registry(*engine_, wanted,
                  {.path = "/images/create",
                   .query = {{"fromImage", repository}, {"tag", version}},
                   .wait = {.stop = options.stop}},
                  show_status("Pulling " + wanted, options.on_progress));
  });
  return require(short_image_name(wanted));
}

DockerImage Images::tag(const std::string& source, const std::string& name) const {
  const auto [repository, version] = split_reference(name);
  engine_->api().send({.method = "POST",
                       .path = "/images/" + source + "/tag",
                       .query = {{"repo", repository}, {"tag", version}}});
  return require(name);
}

std::string Images::push(const std::string& source, const std::string& reference,
                         const TaskOptions& options) const {
  const auto [repository, version] = split_reference(reference);
  tag(source, reference);
  std::string digest;
  const auto show = show_status("Pushing " + reference, options.on_progress);
  trying_to("push to " + quote(reference), [&] {
    call_registry(*engine_, reference,
                  {.path = "/images/" + repository + "/push",
                   .query = {{"tag", version}},
                   .wait = {.stop = options.stop}},
                  [&](const Json& message) {
                    show(message);
                    // The last status has the form `TAG: digest: DIGEST size: SIZE`.
                    const std::string status = message["status"].text();
                    const auto words = split(status, ' ');
                    if (words.size() > 2 && words[1] == "digest:") digest = words[2];
                  });
  });
  return short_image_name(repository + "@" + engine_->api().required(digest, "a digest"));
}

// The daemon's builder has no mounts, so the files stay in the image. The variables do not.
std::string Images::certificate_prologue() const {
  const std::string certificates = host_certificates();
  const std::string version = digits_of(digest_of(certificates)).substr(0, 16);
  const std::string image = kCertificateRepository + (":" + version);
  const std::string folder = "/etc/sandfork-host-ca";
  const std::string bundle = folder + "/bundle.pem";
  if (!inspect(image)) {
    const Fd file = scratch_file(home_);
    ArchiveWriter tar(file.get());
    tar.add_bytes("bundle.pem", certificates, 0644);
    tar.add_bytes("apt.conf", "Acquire::https::CAInfo \"" + bundle + "\";\n", 0644);
    tar.finish();
    import_tar(file, image, {});
  }
  std::string prologue =
      "COPY --from=" + image + " / " + folder + "\nARG APT_CONFIG=" + folder + "/apt.conf\n";
  for (const std::string name : kCertificateVariables)
    prologue.append("ARG ").append(name).append("=").append(bundle).append("\n");
  return prologue;
}

DockerImage Images::build(const std::filesystem::path& context, const std::string& name,
                          const BuildOptions& options) const {
  const WaitContext wait{.stop = options.stop};
  const std::string text = read_dockerfile(context);
  trying_to("build " + quote(context.native()), [&] {
    const auto provide = [&](const std::string& base) {
      validate_reference("image", base);
      return resolve(base, PullPolicy::if_not_present, {options.stop, options.on_progress})
          .reference;
    };
    const Fd file = scratch_file(home_);
    write_context(
        file.get(), context,
        replace_images(text, provide, options.trust_host_ca ? certificate_prologue() : ""), wait);

    Transcript transcript([&](const std::string& line) {
      report_progress(options.on_progress, "Building: " + line);
    });
    Lines lines([&](const std::string& line) {
      line.starts_with("Step ") ? transcript.begin(line) : transcript.add_line(line);
    });
    ScopeGuard show_the_step([&] {
      for (const std::string& line : transcript.tail())
        report_progress(options.on_progress, line, Progress::Kind::notice);
    });
    engine_->follow({.method = "POST",
                     .path = "/build",
                     .query = {{"t", name}, {"dockerfile", kDockerfileName}, {"forcerm", "1"}},
                     .headers = {{"Content-Type", "application/x-tar"}},
                     .stream = stream_of(file),
                     .wait = wait},
                    ErrorCode::step_failed,
                    [&](const Json& message) { lines.add(message["stream"].text()); });
    show_the_step.dismiss();
  });
  return require(name);
}

// The archive goes through the local store, which takes more kinds of archive than the daemon.
DockerImage Images::import(const std::filesystem::path& archive, const std::string& name,
                           const TaskOptions& options) const {
  const Provider store = local({home_});
  const Image temporary = store.import_image(archive, "passing/" + random_id("to"), options);
  const ScopeGuard forget([&] {
    store.delete_image(temporary.id);
    remove(copy_prefix_ + temporary.id);
  });
  return tag(load(temporary, options).reference, name);
}

std::vector<Image> Images::list() const {
  std::vector<Image> all;
  for (const auto& [name, digest] : tags()) {
    if (name.starts_with(kSnapshotRepository) || name.starts_with(kCertificateRepository) ||
        name.starts_with(kFlatRepository))
      continue;
    if (const auto image = inspect(name)) all.push_back(static_cast<const Image&>(*image));
  }
  return all;
}

bool Images::remove(const std::string& id_or_name) const {
  // With `force`, an image that a container uses only loses its name.
  const remote::ApiRequest call{"DELETE", "/images/" + reference_for(id_or_name), {{"force", "1"}}};
  return !engine_->api().json_if_found(call).is_null();
}

std::vector<std::string> Images::remove_stale_copies() const {
  std::vector<std::string> removed;
  for (const auto& [name, digest] : tags()) {
    const bool is_stale =
        name.starts_with(copy_prefix_)
            ? !find_local(name.substr(copy_prefix_.size()), {})
            : name.starts_with(flat_prefix_) && !inspect(name.substr(flat_prefix_.size()));
    if (is_stale && engine_->try_delete("/images/" + name)) removed.push_back(name);
  }
  return removed;
}

}  // namespace sandfork::docker
