#include "remote/docker/docker.hpp"

#include <algorithm>

#include <sandfork/sandbox.hpp>

#include "base/errors.hpp"
#include "remote/core/remote_provider.hpp"
#include "remote/docker/containers.hpp"
#include "remote/docker/docker_images.hpp"

namespace sandfork::docker {
namespace {

class DockerProvider final : public remote::RemoteProvider {
 public:
  explicit DockerProvider(const ProviderOptions& options)
      : RemoteProvider(declaration(), options) {}

  Image resolve_image(const std::string& reference, PullPolicy policy,
                      const TaskOptions& options) override {
    return plain(images().resolve(reference, policy, options));
  }

  Image pull_image(const std::string& reference, const TaskOptions& options) override {
    return plain(reference == "default" ? images().resolve(reference, PullPolicy::never, options)
                                        : images().pull(reference, options));
  }

  std::string push_image(const std::string& id, const std::string& reference,
                         const TaskOptions& options) override {
    if (find_snapshot(id))
      fail(ErrorCode::unsupported,
           "a snapshot in Docker cannot be pushed: it starts only under sandfork");
    return images().push(images().resolve(id, PullPolicy::never, options).reference, reference,
                         options);
  }

  Image build_image(const std::filesystem::path& context, const std::string& name,
                    const BuildOptions& options) override {
    return plain(images().build(context, name, options));
  }

  Image tag_image(const std::string& id, const std::string& name) override {
    return plain(images().tag(images().resolve(id, PullPolicy::never, {}).reference, name));
  }

  Image import_image(const std::filesystem::path& archive, const std::string& name,
                     const TaskOptions& options) override {
    return plain(images().import(archive, name, options));
  }

  std::vector<Image> list_images() override { return images().list(); }
  bool delete_image(const std::string& id) override { return images().remove(id); }

  /// Also removes what has our label but no entry, as happens after the state store is deleted.
  std::vector<Finding> collect_garbage(const TaskOptions& options) override {
    std::vector<Finding> removed = RemoteProvider::collect_garbage(options);
    const std::string ours = kOwnerLabel + ("=" + provider_state().owner());
    for (const remote::ServiceSandbox& container : containers().list_with(ours)) {
      // A container that the user has made from a snapshot's image has the label too.
      if (remote::provider_in_id(container.tag) != name() ||
          is_in(provider_state().sandboxes(), container.tag))
        continue;
      containers().destroy(container.remote_id);
      removed.push_back({container.tag, "a container that no sandbox has"});
    }
    const std::string prefix = kSnapshotRepository + std::string(":");
    for (const Json& image :
         containers().api().json({.path = "/images/json", .query = {label_filter(ours)}}).items()) {
      for (const std::string& tag : image["RepoTags"].texts()) {
        if (!tag.starts_with(prefix) ||
            is_in(provider_state().snapshots(), tag.substr(prefix.size())))
          continue;
        if (containers().engine().try_delete("/images/" + tag))
          removed.push_back({tag, "an image that no snapshot has"});
      }
    }
    for (const std::string& copy : images().remove_stale_copies())
      removed.push_back({copy, "the copy of an image that is gone"});
    for (const std::string& volume : containers().remove_old_volumes())
      removed.push_back({volume, "a volume of another version of sandfork"});
    return removed;
  }

 private:
  static Image plain(const Image& image) { return image; }

  static bool is_in(const auto& table, const std::string& id) {
    return std::ranges::count(table.ids(), id) > 0;
  }

  Containers& containers() const { return dynamic_cast<Containers&>(provider_state().service()); }
  Images images() const {
    return {containers().engine(), provider_state().home(), provider_state().owner()};
  }

  SandboxSource find_image(const CreateOptions& options, const WaitContext& wait) override {
    // Builds and pulls take only a stop token, so the deadline is checked at each progress report.
    const auto report = [&](const Progress& progress) {
      wait.require();
      if (options.on_progress) options.on_progress(progress);
    };
    const DockerImage image = images().resolve(options.image.value_or("default"),
                                               options.pull_policy, {options.stop, report});
    return {{.image = image.name,
             .user = image.user,
             .env = image.env,
             .network = {NetworkMode::allow_all},
             .image_env = image.env},
            images().without_volumes(image, {options.stop, report})};
  }
};

}  // namespace

const remote::Declaration& declaration() {
  using enum CapabilityMode;
  using Role = remote::Variable::Role;
  static const remote::Declaration declared{
      "docker",
      {{Capability::snapshot, disk},
       {Capability::live_snapshot, full},
       {Capability::stop, disk},
       {Capability::images, full},
       {Capability::limits, full},
       {Capability::network, full},
       {Capability::ports, loopback}},
      {{{"DOCKER_HOST"}, Role::address, "unix:///var/run/docker.sock"},
       {{"DOCKER_TLS_VERIFY"}, Role::option}},
      "a real daemon, Docker 26.1",
      [](const remote::Variables& variables) {
        if (!variables["DOCKER_TLS_VERIFY"].empty() && variables["DOCKER_HOST"].starts_with("tcp:"))
          fail(ErrorCode::unsupported,
               "sandfork cannot reach Docker over TLS; forward its socket with `ssh -L`");
        return std::make_unique<Containers>(variables["DOCKER_HOST"]);
      },
      /*is_billed=*/false};
  return declared;
}

Provider make_provider(const ProviderOptions& options) {
  return Provider(std::make_shared<DockerProvider>(options));
}

}  // namespace sandfork::docker
