// The interfaces that a provider implements. The handles check arguments, make paths absolute, cap
// output, and name the provider and the operation in errors, so drivers need not. Drivers are
// called from any thread. A function that is not overridden fails with `unsupported`, unless its
// comment gives another default.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <sandfork/command.hpp>
#include <sandfork/files.hpp>
#include <sandfork/process.hpp>
#include <sandfork/provider.hpp>

namespace sandfork {

/// Drivers live behind pointers, and are neither copied nor moved.
class Driver {
 public:
  Driver() = default;
  Driver(const Driver&) = delete;
  Driver& operator=(const Driver&) = delete;
  virtual ~Driver() = default;
};

class ProcessDriver : public Driver {
 public:
  virtual std::string id() const = 0;
  /// Waits for the next output, or for the exit once all output has been returned.
  virtual std::variant<Output, Exit> next(const ReadOptions& options) = 0;
  virtual void kill() = 0;

  virtual bool failed_to_start() const { return false; }
  virtual std::vector<Output> logs();
  virtual void write(std::string_view bytes, const std::stop_token& stop);
  virtual void close_stdin();
  virtual void resize(TerminalSize size);
  virtual void signal(int number);
};

class WatchDriver : public Driver {
 public:
  virtual std::vector<FileEvent> next(const ReadOptions& options) = 0;
};

/// How one entry of a directory has changed since the directory was uploaded.
struct TreeChange {
  enum class Kind : std::uint8_t {
    /// The entry is removed, with all that is in it.
    remove,
    /// The entry is uploaded, with all that is in it.
    upload,
    /// The directory gets the changes in `entries`.
    enter,
    /// The directory gets the changes in `entries`, and then the mode and time of the host's.
    update,
  };

  Kind kind = Kind::upload;
  std::string name{};
  std::vector<TreeChange> entries{};
};

class FilesDriver : public Driver {
 public:
  /// Fails with `exhausted` if the file is longer than `limit`.
  virtual void read(const std::string& path, const Sink& sink, std::uint64_t limit) = 0;
  virtual void write(const std::string& path, const Source& source,
                     const WriteOptions& options) = 0;
  /// Returns the entries in any order.
  virtual std::vector<FileInfo> list(const std::string& path) = 0;
  virtual std::optional<FileInfo> stat(const std::string& path) = 0;
  virtual void mkdir(const std::string& path) = 0;
  virtual void move(const std::string& from, const std::string& to) = 0;
  virtual void remove(const std::string& path, const RemoveOptions& options) = 0;
  virtual void upload(const std::filesystem::path& from, const std::string& to) = 0;
  virtual void download(const std::string& from, const std::filesystem::path& to) = 0;

  virtual std::unique_ptr<WatchDriver> watch(const std::string& path, const WatchOptions& options);
  /// Returns a driver whose new files belong to `user`. It is used only while this driver lives.
  virtual std::unique_ptr<FilesDriver> owned_by(const std::string& user);
  /// Applies the changes, in order, to an earlier upload of the directory `from`. Without this
  /// function, each template gets a full copy of its project's workspace.
  virtual void upload_changes(const std::filesystem::path& from, const std::string& to,
                              const std::vector<TreeChange>& changes);
};

class ObservationDriver : public Driver {
 public:
  virtual void finish() = 0;
};

class LoanDriver : public Driver {
 public:
  virtual const std::vector<Route>& routes() const = 0;
};

class SandboxDriver : public Driver {
 public:
  virtual std::string id() const = 0;
  virtual std::string cwd() const = 0;
  virtual SandboxInfo info() = 0;
  /// Gives all output to the two sinks of `options`, which are always set.
  virtual Exit run(const Command& command, const RunOptions& options) = 0;
  virtual FilesDriver& files() = 0;
  /// Succeeds if the sandbox is already gone.
  virtual void destroy() = 0;

  virtual std::unique_ptr<ProcessDriver> start_process(const Command& command,
                                                       const StartOptions& options);
  virtual std::unique_ptr<ProcessDriver> attach_process(const std::string& id);
  virtual std::vector<ProcessInfo> list_processes();
  virtual Snapshot snapshot(const SnapshotOptions& options);
  /// Takes a snapshot that the caller is about to use and delete. Default: an ordinary snapshot.
  virtual Snapshot temporary_snapshot(const TaskOptions& task) {
    return snapshot({.stop = task.stop, .on_progress = task.on_progress});
  }
  /// Takes back what a temporary snapshot did to this sandbox. It is called after a fork has
  /// failed, once the snapshot and the sandboxes that were made from it are deleted.
  virtual void undo_temporary_snapshot() {}
  /// Compares the files where they are. The default returns nothing, and the caller then compares a
  /// temporary snapshot.
  virtual std::optional<std::vector<Change>> diff(const DiffOptions& /*options*/) {
    return std::nullopt;
  }
  virtual void rollback(const std::string& snapshot);
  virtual Usage usage();
  virtual void pause();
  virtual void resume();
  virtual void stop();
  /// Succeeds if the sandbox is already running, which then counts as a use of it.
  virtual void start();
  /// Every policy that a driver gets has a mode, and replaces the one in force.
  virtual void set_network_policy(const NetworkPolicy& policy);
  /// Default: reads the policy with `info`, and sets it again with the entries added.
  virtual void add_denies(const std::vector<std::string>& entries);
  virtual void add_host_port(const HostPort& port);
  virtual void remove_host_port(std::uint16_t inside);
  virtual NetworkStatus network_status();
  virtual std::unique_ptr<ObservationDriver> observe(OnBrokeredRequest on_request);
  virtual std::unique_ptr<LoanDriver> lend(const std::vector<Route>& routes);
  virtual ExposedPort expose(std::uint16_t port);
  /// Default: refuses `listen` and `any_user`, and otherwise calls `expose`.
  virtual ExposedPort expose_with(std::uint16_t port, const ExposeOptions& options);
  virtual void close_port(std::uint16_t port);
};

class ProviderDriver : public Driver {
 public:
  virtual std::string name() const = 0;
  virtual Capabilities capabilities() const = 0;
  /// Creates a sandbox. `options.cwd` is set unless `options.from` is. The caller destroys a
  /// sandbox that is returned after the timeout or a cancellation.
  virtual std::unique_ptr<SandboxDriver> create(const CreateOptions& options) = 0;

  /// Returns the folder of this machine in which the library keeps its state about the provider.
  /// Default: the folder that `local()` uses.
  virtual std::filesystem::path home() const;
  virtual std::vector<Diagnosis> diagnose();
  virtual std::unique_ptr<SandboxDriver> connect(const std::string& id);
  virtual std::vector<SandboxInfo> list();
  virtual bool destroy(const std::string& id);
  virtual std::vector<Snapshot> list_snapshots();
  virtual std::optional<Snapshot> find_snapshot(const std::string& id);
  /// Returns the policy that a sandbox created from the snapshot inherits.
  virtual NetworkPolicy snapshot_policy(const std::string& id);
  virtual bool delete_snapshot(const std::string& id);
  virtual std::vector<Change> diff(const std::string& snapshot, const DiffOptions& options);
  /// Returns a snapshot with the files and settings of `base`, but with these absolute paths as
  /// they are in `source`. The caller is about to use and delete it. The default returns nothing,
  /// and the caller then copies the files through this machine.
  virtual std::optional<Snapshot> combine_snapshots(const std::string& base,
                                                    const std::string& source,
                                                    const std::vector<std::string>& paths,
                                                    const std::stop_token& stop);
  virtual void export_snapshot(const std::string& id, const std::filesystem::path& file,
                               const ExportOptions& options);
  virtual Snapshot import_snapshot(const std::filesystem::path& file, const ImportOptions& options);
  virtual Image resolve_image(const std::string& reference, PullPolicy policy,
                              const TaskOptions& options);
  virtual Image pull_image(const std::string& reference, const TaskOptions& options);
  virtual std::string push_image(const std::string& id, const std::string& reference,
                                 const TaskOptions& options);
  /// Pushes like `push_image`, but a snapshot keeps the variables that it was given. Default: calls
  /// `push_image`.
  virtual std::string push_image_with_env(const std::string& id, const std::string& reference,
                                          const TaskOptions& options) {
    return push_image(id, reference, options);
  }
  virtual Image build_image(const std::filesystem::path& context, const std::string& name,
                            const BuildOptions& options);
  virtual Image tag_image(const std::string& id, const std::string& name);
  virtual Image import_image(const std::filesystem::path& archive, const std::string& name,
                             const TaskOptions& options);
  virtual std::vector<Image> list_images();
  virtual bool delete_image(const std::string& id);
  virtual std::vector<DiskUsage> disk_usage(const TaskOptions& options);
  virtual std::vector<Finding> check(const TaskOptions& options);
  virtual std::vector<Finding> collect_garbage(const TaskOptions& options);
  /// Default: does nothing, since this changes only how soon `create` returns.
  virtual void start_ahead(std::size_t /*count*/) {}
};

}  // namespace sandfork
