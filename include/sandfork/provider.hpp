// A provider, with the calls on its sandboxes, snapshots, images and store.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <sandfork/capabilities.hpp>
#include <sandfork/diff.hpp>
#include <sandfork/image.hpp>
#include <sandfork/limits.hpp>
#include <sandfork/network.hpp>
#include <sandfork/snapshot.hpp>
#include <sandfork/storage.hpp>
#include <sandfork/types.hpp>

namespace sandfork {

class ProviderDriver;
class Sandbox;
struct CreateOptions;

enum class SandboxStatus { running, paused, stopped };

std::string_view to_string(SandboxStatus status);

struct SandboxInfo {
  std::string id{};
  std::string name{};
  SandboxStatus status = SandboxStatus::running;
  std::string image{};
  /// The id of the snapshot it was created from, if any.
  std::string from{};
  std::string cwd{};
  std::string user{};
  Env env{};
  Labels labels{};
  NetworkPolicy network{NetworkMode::deny_all};
  std::vector<HostPort> host_ports{};
  std::vector<Secret> secrets{};
  Limits limits{};
  bool durable = false;
  bool rename_assist = true;
  bool detached = false;
  Timeout idle{};
  Time created{};
  /// Why its files may not be whole. Empty if nothing is known to be wrong.
  std::string damage{};
  /// The variables that the sandbox would have if it had been given none. Unlike `env`, they are
  /// safe to show.
  Env image_env{};
  /// The `CreateOptions::host_env` that it was given. The resulting values are in `env`.
  Env host_env{};
};

/// One thing that a provider needs from this machine.
struct Diagnosis {
  enum class Verdict { ok, warning, failed };
  std::string id{};
  Verdict verdict = Verdict::ok;
  std::string found{};
  /// What to do about it, unless the verdict is `ok`.
  std::string fix{};
};

std::string_view to_string(Diagnosis::Verdict verdict);

/// A place where sandboxes run, such as `local()`. Cheap to copy, and safe to share between
/// threads. Wherever a call takes an id, a name works too. Listings are oldest first.
class Provider {
 public:
  /// An empty provider, on which every call fails.
  Provider() = default;
  explicit Provider(std::shared_ptr<ProviderDriver> driver);

  std::string name() const;
  Capabilities capabilities() const;
  std::vector<Diagnosis> diagnose() const;

  /// Returns a detached handle, so the sandbox outlives it. The name of a session works here unless
  /// several projects have a session of that name.
  Sandbox connect(const std::string& id) const;
  /// Lists the sandboxes that have all of `labels`.
  std::vector<SandboxInfo> list(const Labels& labels = {}) const;
  /// Destroys a sandbox. Like the other deletions, it returns false if the thing is already gone.
  bool destroy(const std::string& id) const;

  std::vector<Snapshot> list_snapshots() const;
  std::optional<Snapshot> find_snapshot(const SnapshotRef& snapshot) const;
  /// Deletes a snapshot. Sandboxes that were created from it keep their files.
  bool delete_snapshot(const SnapshotRef& snapshot) const;
  /// Returns what changed up to this snapshot. A directory comes before what is in it.
  std::vector<Change> diff(const SnapshotRef& snapshot, const DiffOptions& options = {}) const;
  /// Writes a snapshot's settings and all its files, including the image's. The file is either
  /// complete or absent.
  void export_snapshot(const SnapshotRef& snapshot, const std::filesystem::path& file,
                       const ExportOptions& options = {}) const;
  /// Reads an exported snapshot. A file must not choose what of this machine a sandbox gets, so the
  /// secrets, `host_env`, the host ports and the `allow` entries are left out, with a notice to
  /// `on_progress`.
  Snapshot import_snapshot(const std::filesystem::path& file,
                           const ImportOptions& options = {}) const;

  // A new image replaces any other of its name; sandboxes and snapshots keep the files they have.

  /// Returns the image that a sandbox would get for this reference, and pulls or builds it if need
  /// be.
  Image resolve_image(const std::string& reference, PullPolicy policy = PullPolicy::if_not_present,
                      const TaskOptions& options = {}) const;
  /// Pulls an image with the user's registry logins, and keeps it until it is deleted.
  Image pull_image(const std::string& reference, const TaskOptions& options = {}) const;
  /// Pushes an image or a snapshot. Returns the reference with the digest that it got. `with_env`
  /// is as in `ExportOptions`.
  std::string push_image(const std::string& id, const std::string& reference,
                         const TaskOptions& options = {}, bool with_env = false) const;
  /// Builds the `Dockerfile` in `context`. Images that are here satisfy its `FROM` lines.
  Image build_image(const std::filesystem::path& context, const std::string& name,
                    const BuildOptions& options = {}) const;
  Image tag_image(const std::string& id, const std::string& name) const;
  /// Imports an OCI archive, a `docker save` file or a root filesystem tar, which may be
  /// compressed.
  Image import_image(const std::filesystem::path& archive, const std::string& name,
                     const TaskOptions& options = {}) const;
  std::vector<Image> list_images() const;
  /// Deletes an image. Sandboxes and snapshots keep their files.
  bool delete_image(const std::string& id) const;

  std::vector<DiskUsage> disk_usage(const TaskOptions& options = {}) const;
  /// Returns what in the store is damaged, or may be. Changes nothing.
  std::vector<Finding> check(const TaskOptions& options = {}) const;
  /// Removes what crashes left behind, and returns what that was. Safe at any time.
  std::vector<Finding> collect_garbage(const TaskOptions& options = {}) const;

  /// From the next creation on, keeps up to 64 sandboxes started ahead, with all done that does not
  /// depend on their files. Later sandboxes with the same limits are then created sooner. 0 ends
  /// them. Only the local provider gains from this, and the others ignore it.
  void start_ahead(std::size_t count) const;

 private:
  friend struct Internals;
  friend Sandbox create_sandbox(const CreateOptions& options);

  std::shared_ptr<ProviderDriver> driver_;
};

}  // namespace sandfork
