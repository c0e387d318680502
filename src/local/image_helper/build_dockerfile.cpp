// Builds a Dockerfile with buildah, which is given its base images and pulls none. One build at a
// time runs in a store, and nothing that it mounts or starts outlives it.
#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#include <filesystem>

#include "api/values/dockerfile.hpp"
#include "base/errors.hpp"
#include "base/ids.hpp"
#include "base/net/certificates.hpp"
#include "base/sys/remove_tree.hpp"
#include "base/text/step_output.hpp"
#include "base/text/strings.hpp"
#include "local/common/isolation/user_namespace.hpp"
#include "local/common/store/catalog.hpp"
#include "local/common/store/full_copies.hpp"
#include "local/common/store/layers.hpp"
#include "local/image_helper/external_program.hpp"
#include "local/image_helper/image_draft.hpp"
#include "local/image_helper/pack.hpp"
#include "local/image_helper/requests.hpp"

namespace sandfork::images {
namespace {

namespace fs = std::filesystem;
using StringList = std::vector<std::string>;

class DockerfileBuilder {
 public:
  DockerfileBuilder(const store::Store& store, const Build& request,
                    store::ProgressReporter& reporter)
      : store_(&store),
        request_(&request),
        reporter_(&reporter),
        scratch_(store, random_id("build")) {}

  /// Must run in the outer namespace, as the first process of new mount and PID namespaces.
  void run() {
    check(::mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr), "make the mounts private");
    check(::mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, nullptr),
          "mount /proc");
    for (const char* folder : {"run", "tmp", "result"})
      make_dirs(scratch_.fd(), folder, {.mode = 0700});
    std::string prologue;
    const StringList mounts =
        request_->certificates.empty() ? StringList() : mount_certificates(prologue);
    create_file(scratch_.fd(), "Dockerfile",
                replace_images(
                    request_->dockerfile,
                    [&](const std::string& name) { return load_base(request_->bases.at(name)); },
                    prologue));
    run_steps(mounts);
    import_result(std::string(trimmed(read_file(scratch_.fd(), "id").value_or(""))));
  }

 private:
  std::string in_scratch(const std::string& name) const {
    return fs::absolute(scratch_.path()) / name;
  }

  ToolRun buildah(const StringList& arguments) const {
    StringList argv{program_,    "--root",          fs::absolute(store::kBuildsFolder),
                    "--runroot", in_scratch("run"), "--storage-driver",
                    "overlay"};
    argv.insert(argv.end(), arguments.begin(), arguments.end());
    // The first two variables tell buildah that it is in a user namespace and needs no other.
    StringList env{"_CONTAINERS_USERNS_CONFIGURED=done",
                   "_CONTAINERS_ROOTLESS_UID=" + std::to_string(caller_),
                   "XDG_RUNTIME_DIR=" + in_scratch("run"), "TMPDIR=" + in_scratch("tmp"),
                   "HOME=" + in_scratch("tmp")};
    // Only the user's variables that steps need are passed on, so a build is the same for everyone.
    for (const std::string name : {"PATH", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy",
                                   "https_proxy", "no_proxy"}) {
      if (const auto value = environment_variable(name.c_str())) env.push_back(name + "=" + *value);
    }
    return {argv, {.env = env}};
  }

  std::string buildah_output(const StringList& arguments) const {
    ToolResult result = run_tool_for_output(buildah(arguments), *reporter_);
    if (result.status != 0)
      fail(ErrorCode::unavailable, "buildah " + arguments[0] + ": " + result.last_line);
    return std::move(result.output);
  }

  /// Copies a base image into buildah's storage if it is not there, and returns its name there.
  std::string load_base(const std::string& id) {
    std::string name = "localhost/" + id;
    if (run_tool(buildah({"images", "--quiet", name}), *reporter_).status == 0) return name;
    const store::Stack stack =
        store::pin_stack(*store_, store::require_layer(*store_, store::Images::path_of(id)));
    const records::ImageRecord image = store::Images(*store_).get(id);
    const Fd layout = make_dirs(scratch_.fd(), id);
    const std::vector<BlobSource> blobs = split_into_blobs(*store_, stack, stack.size());
    const StringList digests = write_layout(layout.get(), image, blobs, *reporter_);
    // Noting the chain ids lets the built image share the base image's layers in the store.
    const StringList chains = chains_of(digests);
    for (std::size_t i = 0; i < chains.size(); ++i)
      store::note_chain(*store_, chains[i], blobs[i].trees[0].layer);
    reporter_->step("Giving " + image.name + " to buildah");
    const std::string loaded =
        buildah_output({"pull", "--quiet", "oci:" + scratch_.path() + "/" + id});
    buildah_output({"tag", std::string(trimmed(loaded)), name});
    remove_tree(scratch_.fd(), id);
    return name;
  }

  /// Makes steps trust the host's certificates, and returns buildah's options for that. Steps get
  /// the variables as `ARG`s and the files as mounts, so the image keeps neither.
  StringList mount_certificates(std::string& prologue) const {
    const std::string bundle = "/dev/host-ca.pem";
    const std::string apt = "/dev/host-ca.conf";
    Env variables{{"APT_CONFIG", apt}};
    for (const char* name : kCertificateVariables) variables[name] = bundle;
    std::string sudoers;
    for (const auto& [name, value] : variables) {
      prologue.append("ARG ").append(name).append("=").append(value).append("\n");
      sudoers.append("Defaults env_keep += ").append(name).append("\n");
    }
    StringList mounts;
    for (const auto& [path, content] : Env{{bundle, request_->certificates},
                                           {apt, "Acquire::https::CAInfo \"" + bundle + "\";\n"},
                                           {"/etc/sudoers.d/sandfork-host-ca", sudoers}}) {
      const std::string name = split_path(path).leaf;
      create_file(scratch_.fd(), name, content);
      mounts.push_back("--volume=" + in_scratch(name).append(":").append(path).append(":ro"));
    }
    return mounts;
  }

  void run_steps(const StringList& mounts) const {
    // The format is Docker's because OCI's drops SHELL. The runtime is runc because crun refuses a
    // host that has cgroups of both versions.
    StringList arguments{"bud",
                         "--force-rm",
                         "--pull-never",
                         "--format=docker",
                         "--isolation=rootless",
                         "--network=host",
                         "--runtime=" + runtime_,
                         "--iidfile=" + in_scratch("id"),
                         "--file=" + in_scratch("Dockerfile")};
    // buildah's cache does not notice when the files that a step mounts have changed.
    const bool has_mount = request_->dockerfile.find("--mount") != std::string::npos;
    arguments.emplace_back(has_mount ? "--no-cache" : "--layers");
    for (const char* name : {"/Dockerfile.dockerignore", "/.dockerignore"}) {
      if (!stat_at(AT_FDCWD, request_->context + name)) continue;
      arguments.push_back("--ignorefile=" + request_->context + name);
      break;
    }
    arguments.insert(arguments.end(), mounts.begin(), mounts.end());
    arguments.push_back(request_->context);
    ToolRun run = buildah(arguments);
    Transcript transcript([&](const std::string& line) { reporter_->step("Building: " + line); });
    run.on_line = [&](const std::string& line) {
      const bool is_step = line.find("STEP ") <= std::string_view("[10/10] ").size();
      is_step ? transcript.begin(line) : transcript.add_line(line);
    };
    const ToolResult result = run_tool(run, *reporter_);
    if (result.status == 0) return;
    for (const std::string& line : transcript.tail()) {
      if (line != result.last_line) reporter_->notice(line);
    }
    // buildah reports a here-document as an unknown instruction, with no exit status of its own.
    const bool is_unknown = result.last_line.find("Unknown instruction") != std::string::npos;
    fail(ErrorCode::step_failed, is_unknown
                                     ? result.last_line.substr(0, result.last_line.find(" &")) +
                                           "; if it is in a here-document, those need buildah 1.33"
                                     : result.last_line);
  }

  void import_result(const std::string& id) const {
    auto [image, diff_ids] =
        ImageConfig::parse(buildah_output({"inspect", "--type=image", "--format={{.Config}}", id}));
    image.name = request_->name;
    image.origin = Image::Origin::built;
    ImageDraft draft(*store_, std::move(image), std::move(diff_ids));
    if (draft.lacks_layers()) {
      const Fd layout = open_dir(scratch_.fd(), "result");
      draft.mark_blobs_to_skip(layout.get());
      buildah_output(
          {"push", "--quiet", "--disable-compression", id, "oci:" + scratch_.path() + "/result"});
      draft.add_layers(layout.get(), read_manifest(layout.get(), request_->name).layers,
                       *reporter_);
      empty_folder(layout.get());
    }
    draft.publish(*reporter_);
  }

  const store::Store* store_;
  const Build* request_;
  store::ProgressReporter* reporter_;
  std::string program_ = require_tool("buildah", "building a Dockerfile");
  std::string runtime_ = require_tool("runc", "building a Dockerfile");
  uid_t caller_ = ::geteuid();
  store::Draft scratch_;
};

}  // namespace

records::ImageRecord build(const store::Store& store, const Build& request,
                           store::ProgressReporter& reporter) {
  DockerfileBuilder builder(store, request, reporter);
  const Lock lock =
      store::lock_folder(store, store::kBuildsFolder, "Waiting for another build", reporter);
  isolation::run_in_outer_namespace(
      store.ids(), [&] { builder.run(); }, CLONE_NEWNS | CLONE_NEWPID);
  return store::Images(store).get(request.name);
}

}  // namespace sandfork::images
