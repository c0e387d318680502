// One sandbox as its keeper holds it: the record, the layers, the limits, the network and init.
#pragma once

#include <optional>
#include <set>
#include <string>

#include "base/sys/lock.hpp"
#include "exec/workers/file_worker.hpp"
#include "local/common/isolation/launch.hpp"
#include "local/common/store/catalog.hpp"
#include "local/common/store/protocol.hpp"
#include "local/keeper/disk.hpp"
#include "local/keeper/limiter.hpp"
#include "local/keeper/network_manager.hpp"
#include "local/keeper/protocol.hpp"

namespace sandfork::keeper {

/// The programs are opened once, so that an upgrade cannot hand a keeper ones of another release.
struct Programs {
  Fd init;
  Fd relay;
  /// The relay's means to tell who owns a connection. It is made before the keeper enters its user
  /// namespace, where root and other users would look alike.
  TrustedPeers peers;
};

/// `Create`, with the descriptors that come with it.
struct CreateRequest {
  Create message{};
  Fd secrets{};
  Fd certificates{};
};

/// What a new keeper does besides making its sandbox.
struct CreateSteps {
  /// Is called with the sandbox's folder, before that is published.
  std::function<void(int)> on_folder;
  /// Is called once all has been done that does not depend on the request.
  std::function<CreateRequest()> take_request;
  /// Follows the rebuilding of large files from their deltas.
  OnCopied on_copied;
  /// Whether `take_request` may have to wait, because the keeper was started ahead.
  bool is_ahead = false;
};

/// The overlay comes and goes: a snapshot of an idle sandbox takes it away from init, and the next
/// command or file call mounts another.
class Instance {
 public:
  /// Publishes the sandbox once it is ready. If the keeper was started ahead, the request's record
  /// replaces `record`, and must have the same id, limits and setting for rename assist.
  static Instance create(const store::Store& store, Programs programs,
                         records::SandboxRecord record, isolation::Launch& launch,
                         const CreateSteps& steps);
  /// Takes over an existing sandbox. Returns nothing if it already has a keeper.
  static std::optional<Instance> adopt(const store::Store& store, Programs programs,
                                       const std::string& id);

  const records::SandboxRecord& record() const { return record_; }
  Disk& disk() { return disk_; }
  int folder() const { return lock_.fd(); }
  /// The limiter and the network manager exist from creation or `start` until `stop`.
  Limiter& limiter() { return limiter_.value(); }  // NOLINT(*-unchecked-optional-access)
  std::optional<NetworkManager>& network_manager() { return network_; }

  void mark_status(SandboxStatus status) const;
  void start(Fd secrets_fd);
  /// Gives the processes a moment to handle SIGTERM, and returns when the files are on disk.
  void stop();
  void destroy();
  /// Lets the sandbox outlive the process that created it.
  void disown();
  void set_policy(const NetworkPolicy& policy, const TakeSecretsFd& take_secrets_fd);
  /// Removes the port if `host` is unset.
  void set_host_port(std::uint16_t inside, std::optional<std::uint16_t> host);
  /// The sandbox must not be stopped.
  records::PortRecord expose(std::uint16_t port, const ExposeOptions& options);
  void close_port(std::uint16_t port);

  /// Makes sure that there is an init, and that it has the sandbox's files.
  void ensure_init();
  template <wire::Message M>
  void tell_init(const M& message, std::initializer_list<int> fds = {}) {
    ensure_init();
    flush_links();
    running_.init.send(message, fds, wait_context());
  }
  /// Flushes the links that lead to a durable sandbox's layer, which an `fsync` inside need not
  /// cover. This must happen before anything runs in the sandbox.
  void flush_links();
  /// Returns a descriptor that is readable once init has ended, or -1 if there is no init.
  int init_process() const { return running_.process.get(); }
  pid_t init_pid() const { return running_.process ? running_.pid : 0; }
  /// Returns a descriptor that is readable when `read_init_messages` has work, or -1.
  int init_channel() const { return running_.init.fd(); }
  void read_init_messages();
  /// Returns the supervisor or file worker for whose rename init is rebuilding a directory, if any.
  std::optional<pid_t> rebuilding_for() const { return rebuilding_for_; }
  void end_init();
  void on_init_died();
  /// Unmounting takes time for each cached file, so the keeper does it after it has answered.
  void unmount_if_unused();

  /// Returns the name under which a new file worker is to write. Snapshots leave that name out.
  std::string begin_transfer();
  /// Removes the worker's temporary file if it was killed before it could clean up.
  void end_transfer(const std::string& temporary, bool has_cleaned_up);

  /// `freeze` and `thaw` are safe to repeat.
  void freeze();
  void thaw();

  /// `seal` ends all processes but init, and `live_snapshot` copies. Each returns a sealed layer
  /// with the current files. `live_snapshot` returns nothing if the copy goes on in the background.
  /// It must then be called again, once the disk is no longer copying.
  std::string seal();
  std::optional<std::string> live_snapshot();
  /// Freezes the sandbox until `thaw`, so that another process can read its files where they are.
  store::FilesHeld hold_files();
  /// Ends init and replaces the files with that layer's. If it fails, the files stay as they were.
  void roll_back(const std::string& layer);

  /// Returns the sandbox's own /proc, while there is an init.
  std::optional<Procfs> procfs() const;
  std::uint64_t disk_used() const;
  Usage usage() const;
  /// Returns how long each step of the latest init's launch took.
  const isolation::Timelines& timelines() const { return running_.timelines; }

 private:
  Instance(const store::Store& store, Programs programs, records::SandboxRecord record,
           std::string path, Lock lock);

  static WaitContext wait_context();
  /// Handles a message that init sent on its own. Returns false for an answer to a request.
  bool handle_notification(const Frame& frame);
  /// Waits for the answer, or for the end of init.
  template <wire::Message M>
  void ask_init(const M& request);
  /// Freezes the processes, and clears away what a killed rename or file call has left.
  void quiesce();
  void undo_unfinished_rename();
  /// Removes the temporary files of killed file workers. The overlay must not be in use.
  void remove_unfinished_files();
  /// Starts init if there is none, and gives it the overlay whose top layer `link` points at.
  void occupy(const char* link);
  void begin_launch(isolation::Launch& launch);
  void finish_launch(isolation::Launch& launch);
  void await_init();
  /// `overlay` must have come from `Disk::prepare_overlay` with this link.
  void mount_root(isolation::Overlay overlay, const char* link);
  /// Ends all processes but init, so that nothing can write. `unmount_if_unused` does the rest.
  void vacate();
  void send_prepare(bool from_image, const CreateRequest& request = {});
  void attach_network(Fd secrets_fd);
  /// Changes the record in the store and in memory, or in neither if it fails.
  void change_record(const std::function<void(records::SandboxRecord&)>& change);

  const store::Store* store_;
  Programs programs_;
  records::SandboxRecord record_;
  /// The lock on the sandbox's folder, which makes this process its only keeper.
  Lock lock_;
  Disk disk_;
  exec::ReservedNames reserved_names_;
  /// The temporary file names of the file workers that have not reported cleaning up.
  std::set<std::string> unfinished_;
  /// Whether an earlier keeper was killed, whose workers may have left temporary files.
  bool follows_crash_ = false;
  std::optional<pid_t> rebuilding_for_;
  std::optional<Limiter> limiter_;
  isolation::Launched running_;
  /// Whether init has yet to say that it has started.
  bool is_init_starting_ = false;
  isolation::AttachedOverlay overlay_;
  /// Whether init's root is the overlay.
  bool is_occupied_ = false;
  std::optional<NetworkManager> network_;
  bool is_frozen_ = false;
  bool has_unflushed_links_ = false;
  /// The CPU time that was used under earlier inits.
  std::chrono::nanoseconds past_cpu_time_{};
};

}  // namespace sandfork::keeper
