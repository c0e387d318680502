#include "local/image_helper/registry.hpp"

#include <algorithm>
#include <functional>

#include "api/values/destination.hpp"
#include "base/errors.hpp"
#include "base/ids.hpp"
#include "base/sys/files.hpp"
#include "base/sys/remove_tree.hpp"
#include "base/text/strings.hpp"
#include "local/common/isolation/user_namespace.hpp"
#include "local/common/store/catalog.hpp"
#include "local/common/store/full_copies.hpp"
#include "local/common/store/layers.hpp"
#include "local/image_helper/external_program.hpp"
#include "local/image_helper/image_draft.hpp"
#include "local/image_helper/pack.hpp"
#include "local/image_helper/requests.hpp"
#include "local/image_helper/unpack.hpp"

namespace sandfork::images {
namespace {

/// Chooses the error code by skopeo's message, because its exit status does not tell causes apart.
[[noreturn]] void fail_with_skopeo_error(std::string line, const RemoteImage& remote) {
  // skopeo's log lines have the form: time="..." level=fatal msg="..."
  if (const std::size_t at = line.find("msg=\""); at != std::string::npos)
    line = replace_all(line.substr(at + 5, line.rfind('"') - at - 5), "\\\"", "'");
  line =
      // skopeo says this of any failure.
      replace_all(std::move(line), "Error parsing image name ", "");
  const auto says = [lower = lower_case(line)](std::initializer_list<const char*> phrases) {
    return std::ranges::any_of(
        phrases, [&](const char* each) { return lower.find(each) != std::string::npos; });
  };
  if (says({"manifest unknown", "name unknown", "not found", "invalid reference"}))
    fail(ErrorCode::not_found, line);
  if (says({"unauthorized", "denied", "authentication required", "invalid username"})) {
    fail(ErrorCode::authentication,
         line + "; check the name, or run `skopeo login " + remote.registry + "`");
  }
  if (says({"toomanyrequests", "too many requests"})) fail(ErrorCode::rate_limited, line);
  fail(says({"did not match", "does not match"}) ? ErrorCode::damaged : ErrorCode::unavailable,
       line);
}

std::uint64_t bytes_downloaded(int layout) {
  std::uint64_t bytes = 0;
  for (const char* folder : {".", "blobs/sha256"}) {
    const Fd dir = open_dir(layout, folder);
    for (const std::string& name : list_dir(dir.get()))
      bytes += static_cast<std::uint64_t>(stat_at(dir.get(), name).value_or(Stat{}).st_size);
  }
  return bytes;
}

records::ImageRecord image_record_for(const store::Store& store, const Push& request,
                                      store::ProgressReporter& reporter) {
  if (!request.is_snapshot) return store::Images(store).get(request.id);
  records::SnapshotRecord snapshot = store::Snapshots(store).get(request.id);
  records::Settings& settings = snapshot.settings;
  const std::string notice = records::withhold_variables(settings, request.with_env);
  if (!notice.empty()) reporter.notice(notice);
  return {.name = snapshot.id,
          .created = snapshot.created,
          .user = settings.user,
          .env = settings.all_env(),
          .working_dir = settings.cwd};
}

void write_layout_for(const store::Store& store, const Push& request, const store::Draft& layout,
                      store::ProgressReporter& reporter) {
  require_tool("skopeo", "copying an image");
  isolation::run_in_outer_namespace(store.ids(), [&] {
    const std::string item = request.is_snapshot ? store::Snapshots::path_of(request.id)
                                                 : store::Images::path_of(request.id);
    const store::Stack stack = store::pin_stack(store, store::require_layer(store, item));
    write_layout(layout.fd(), image_record_for(store, request, reporter),
                 split_into_blobs(store, stack, stack.size()), reporter);
  });
}

/// As in Docker, a registry on loopback needs no TLS. For any other this returns an empty string,
/// and the user's registries.conf decides.
std::string tls_flag(const std::string& prefix, const RemoteImage& remote) {
  const std::string_view host = split_port(remote.registry).host;
  const auto address = IpAddress::parse(host);
  const bool is_here =
      host == "localhost" || (address && Subnet::of("127.0.0.0/8").contains(*address));
  return is_here ? "--" + prefix + "tls-verify=false" : "";
}

/// Runs skopeo with the arguments that are not empty, and returns its output.
std::string skopeo(
    std::vector<std::string> arguments, const RemoteImage& remote,
    const store::ProgressReporter& reporter, const std::function<void()>& on_tick = [] {}) {
  std::erase(arguments, "");
  arguments.insert(arguments.begin(), require_tool("skopeo", "talking to a registry"));
  ToolResult result =
      run_tool_for_output({.argv = std::move(arguments), .on_tick = on_tick}, reporter);
  if (result.status != 0) fail_with_skopeo_error(result.last_line, remote);
  return std::move(result.output);
}

}  // namespace

void download(const RemoteImage& remote, const store::Draft& layout, const std::string& option,
              const std::string& step, store::ProgressReporter& reporter) {
  skopeo({"copy", "--quiet", "--remove-signatures", "--dest-oci-accept-uncompressed-layers", option,
          tls_flag("src-", remote), "docker://" + remote.text(), "oci:" + layout.path()},
         remote, reporter, [&] {
           const std::uint64_t bytes = bytes_downloaded(layout.fd());
           if (bytes > kMaxImageBytes) fail_input("it is larger than 64 GiB");
           reporter.step_if_slow(step + ": " + std::to_string(bytes >> 20U) + " MiB");
         });
}

std::string upload(const store::Draft& layout, RemoteImage remote, std::vector<std::string> options,
                   store::ProgressReporter& reporter) {
  options.insert(options.begin(), {"copy", "--quiet", "--digestfile", layout.path() + "/digest"});
  options.insert(options.end(),
                 {tls_flag("dest-", remote), "oci:" + layout.path(), "docker://" + remote.text()});
  const auto started = Clock::now();
  skopeo(std::move(options), remote, reporter, [&] {
    const auto seconds = std::chrono::floor<std::chrono::seconds>(Clock::now() - started);
    reporter.step_if_slow("Pushing to " + remote.registry + ": " + std::to_string(seconds.count()) +
                          " s");
  });
  remote.version = "@" + std::string(trimmed(read_file(layout.fd(), "digest").value_or("")));
  return short_image_name(remote.text());
}

records::ImageRecord pull(const store::Store& store, const Pull& request,
                          store::ProgressReporter& reporter) {
  const RemoteImage remote = RemoteImage::parse(request.name);
  const std::string source = "docker://" + remote.text();
  reporter.step("Asking " + remote.registry + " for " + request.name);
  auto [image, diff_ids] = ImageConfig::parse(
      skopeo({"inspect", "--config", "--raw", tls_flag("", remote), source}, remote, reporter));
  const auto old = store::Images(store).find(request.name);
  image.name = request.name;
  image.origin = Image::Origin::pulled;
  image.is_cached = request.is_cached && (!old || old->is_cached);
  if (old && old->digest == image.digest && old->is_cached == image.is_cached) return *old;

  ImageDraft draft(store, std::move(image), std::move(diff_ids));
  const store::Draft layout(store, random_id("pull"));
  const bool downloads = draft.lacks_layers();
  if (downloads) {
    draft.mark_blobs_to_skip(layout.fd());
    download(remote, layout, "", "Pulling " + request.name, reporter);
  }
  isolation::continue_in_outer_namespace(store.ids());
  if (downloads)
    draft.add_layers(layout.fd(), read_manifest(layout.fd(), request.name).layers, reporter);
  empty_folder(layout.fd());
  return draft.publish(reporter);
}

std::string push(const store::Store& store, const Push& request,
                 store::ProgressReporter& reporter) {
  const RemoteImage remote = RemoteImage::parse(request.reference);
  const store::Draft layout(store, random_id("push"));
  write_layout_for(store, request, layout, reporter);
  return upload(layout, remote, {}, reporter);
}

Fd save(const store::Store& store, const Save& request, store::ProgressReporter& reporter) {
  const store::Draft layout(store, random_id("save"));
  write_layout_for(store, {request.id}, layout, reporter);
  skopeo({"copy", "--quiet", "oci:" + layout.path(),
          "docker-archive:" + layout.path() + "/saved.tar:" + request.tag},
         {}, reporter);
  return open_at(layout.fd(), "saved.tar");
}

}  // namespace sandfork::images
