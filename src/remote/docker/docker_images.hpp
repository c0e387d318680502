// Pulls, pushes, builds and lists Docker's images, and loads local images into it on demand.
#pragma once

#include <optional>
#include <utility>

#include <sandfork/provider.hpp>

#include "base/sys/fd.hpp"
#include "remote/docker/engine.hpp"

namespace sandfork::docker {

/// An image, and what Docker calls it.
struct DockerImage : Image {
  std::string reference{};
  bool has_volumes = false;
};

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

  /// Returns the id of an image with the same files that declares no volume. A commit leaves out
  /// what is in a volume, so a snapshot would lose it.
  std::string without_volumes(const DockerImage& image, const TaskOptions& options) const;

  /// Removes this store's copies of images that are gone, and returns the copies' names.
  std::vector<std::string> remove_stale_copies() const;

 private:
  std::optional<DockerImage> inspect(const std::string& reference) const;
  DockerImage require(const std::string& reference) const;
  /// Returns Docker's name for the image that has this id of ours, or else the text as it is.
  std::string reference_for(const std::string& id_or_name) const;
  /// Returns every name that the daemon has, with its image's id.
  Env tags() const;
  std::optional<Image> find_local(const std::string& wanted, const TaskOptions& options) const;
  DockerImage load(const Image& local, const TaskOptions& options) const;
  /// Makes an image of one layer, and of no settings, from a tar.
  void import_tar(const Fd& file, const std::string& reference, const WaitContext& wait) const;
  /// Returns the lines that make a stage of a Dockerfile trust the host's certificates.
  std::string certificate_prologue() const;

  const Engine* engine_;
  std::string home_;
  /// The prefix of the name of each image that is loaded from this store.
  std::string copy_prefix_;
  /// The prefix of the name of each copy that `without_volumes` makes for this store.
  std::string flat_prefix_;
};

/// Returns the header that gives the daemon what `docker login` saved for an image's registry.
std::pair<std::string, std::string> login_header(const std::string& reference);

}  // namespace sandfork::docker
