#pragma once

#include <optional>

#include <sandfork/provider.hpp>

#include "base/sys/fd.hpp"
#include "remote/docker/engine.hpp"

namespace sandfork::docker {

/// An image, and what Docker calls it.
struct DockerImage : Image {
  std::string reference{};
  bool has_volumes = false;
};

/// The daemon's images, and those of the local store, which are loaded when they are wanted.
class Images {
 public:
  Images(const Engine& engine, std::string home, const std::string& owner);

  DockerImage resolve(const std::string& wanted, PullPolicy policy,
                      const TaskOptions& options) const;
  DockerImage pull(const std::string& wanted, const TaskOptions& options) const;
  /// `source` is Docker's name for an image.
  std::string push(const std::string& source, const std::string& reference,
                   const TaskOptions& options) const;
  DockerImage tag(const std::string& source, const std::string& name) const;
  DockerImage build(const std::filesystem::path& context, const std::string& name,
                    const BuildOptions& options) const;
  DockerImage import(const std::filesystem::path& archive, const std::string& name,
                     const TaskOptions& options) const;
  std::vector<Image> list() const;
  bool remove(const std::string& id_or_name) const;

  /// Docker's id for an image that has the same files, and declares no volume. A commit leaves out
  /// what is in a volume, so a snapshot would lose it.
  std::string without_volumes(const DockerImage& image, const TaskOptions& options) const;

  /// Removes this store's copies of images that are gone, and returns the copies' names.
  std::vector<std::string> remove_stale_copies() const;

 private:
  std::optional<DockerImage> inspect(const std::string& reference) const;
  DockerImage require(const std::string& reference) const;
  /// Docker's name for the image that has this id of ours. Any other text is returned as it is.
  std::string reference_for(const std::string& id_or_name) const;
  /// Every name that the daemon has, with its image's id.
  Env tags() const;
  std::optional<Image> find_local(const std::string& wanted, const TaskOptions& options) const;
  DockerImage load(const Image& local, const TaskOptions& options) const;
  /// Makes an image of one layer, and of no settings, from a tar.
  void import_tar(const Fd& file, const std::string& reference,
                  const WaitContext& wait_context) const;
  /// Returns what each stage of a Dockerfile must begin with.
  std::string lend_certificates() const;

  const Engine* engine_;
  std::string home_;
  /// Starts the name of each image that is loaded from this store.
  std::string copy_prefix_;
  /// Starts the name of each copy that `without_volumes` makes for this store.
  std::string flat_prefix_;
};

}  // namespace sandfork::docker
