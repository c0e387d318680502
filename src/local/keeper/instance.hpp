#pragma once

#include <optional>
#include <set>
#include <string>

#include "base/sys/lock.hpp"
#include "exec/workers/own_names.hpp"
#include "local/common/isolation/launch.hpp"
#include "local/common/store/catalog.hpp"
#include "local/common/store/protocol.hpp"
#include "local/keeper/disk.hpp"
#include "local/keeper/limiter.hpp"
#include "local/keeper/network_manager.hpp"

namespace sandfork::keeper {

/// Opened once, so that an upgrade cannot give a keeper programs that it does not understand.
struct Programs {
  Fd init;
  Fd relay;
  /// For the relay. It is made before the keeper enters its user namespace, where it could not tell
  /// root from other users.
  OwnPeers peers;
};

/// What a new sandbox is made from, beside its record.
struct Makings {
  std::string base_layer;
  std::string certificates;
  Fd envelope;
};

/// A sandbox's files, and the init that runs on them. Init comes and goes: a snapshot of an idle
/// sandbox ends it, and the next command or file call starts another.
class Instance {
 public:
  /// Publishes the sandbox once its first init is ready. `on_folder` is called before that.
  static Instance create(const store::Store& store, Programs programs,
                         records::SandboxRecord record, Makings makings,
                         const std::function<void(int)>& on_folder);
  /// Returns nothing if the sandbox has a keeper.
  static std::optional<Instance> adopt(const store::Store& store, Programs programs,
                                       const std::string& id);

  const records::SandboxRecord& record() const { return record_; }
  int folder() const { return lock_.fd(); }
  /// There is one from creation or `start` until `stop`.
  Limiter& limiter() { return limiter_.value(); }  // NOLINT(*-unchecked-optional-access)
  /// There is one for just as long.
  std::optional<NetworkManager>& uplink() { return network_; }

  void start(Fd envelope);
  /// Lets the processes handle SIGTERM for a moment first, and returns when the files are on disk.
  void stop();
  void destroy();
  /// From now on the sandbox outlives the process that created it.
  void disown();
  void set_policy(const NetworkPolicy& policy, const TakeEnvelope& take_envelope);
  /// Removes the port if `host` is unset.
  void set_host_port(std::uint16_t inside, std::optional<std::uint16_t> host);
  /// The sandbox must not be stopped.
  records::PortRecord expose(std::uint16_t port, const ExposeOptions& options);
  void close_port(std::uint16_t port);

  void ensure_init();
  template <wire::Message M>
  void tell_init(const M& message, std::initializer_list<int> fds = {}) {
    ensure_init();
    flush_links();
    running_.init.send(message, fds, wait_context());
  }
  /// An `fsync` inside need not cover the links that lead to a durable sandbox's layer. So they are
  /// flushed before anything runs in it.
  void flush_links();
  /// Readable when init has ended; -1 if there is none.
  int init_process() const { return running_.process.get(); }
  pid_t init_pid() const { return running_.process ? running_.pid : 0; }
  /// Readable when `hear_init` has work; -1 if there is no init.
  int init_channel() const { return running_.init.fd(); }
  void hear_init();
  /// While init rebuilds a directory for a rename, the supervisor or file worker that it is for.
  std::optional<pid_t> rebuilding_for() const { return rebuilding_for_; }
  void end_init();
  /// Unmounting takes time for each cached file, so it is a step of its own, for after an answer.
  void unmount_if_ended();

  /// Returns the name under which a new file worker is to write. Snapshots leave that name out.
  std::string begin_transfer();
  /// A worker that was killed has not cleaned up.
  void end_transfer(const std::string& temporary, bool has_cleaned_up);

  /// These two can be repeated.
  void freeze();
  void thaw();

  /// These two return a sealed layer that shows the files as they are now. The first ends init.
  std::string seal();
  std::string capture();
  bool has_capture() const { return disk_.has_capture(); }
  /// These two are as in `Disk`.
  void keep_snapshot() { disk_.keep_snapshot(); }
  void undo_snapshot() { disk_.undo_snapshot(); }
  /// Freezes the sandbox until `thaw`, so that another process can read its files where they are.
  store::FilesHeld hold_files();
  /// Ends init. Leaves the files as they were if it fails.
  void roll_back(const std::string& layer);

  /// The sandbox's own /proc, while there is an init.
  std::optional<Procfs> procfs() const;
  std::uint64_t disk_used() const;
  Usage usage() const;
  /// Of the latest init.
  const isolation::Timelines& timelines() const { return running_.timelines; }

 private:
  Instance(const store::Store& store, Programs programs, records::SandboxRecord record,
           std::string path, Lock lock);

  static WaitContext wait_context();
  /// Returns false for a message that is an answer.
  bool take_news(const Frame& frame);
  /// Freezes the processes, and clears away what a killed rename or file call has left.
  void come_to_rest();
  void undo_unfinished_rename();
  /// There must be no init.
  void remove_unfinished_files();
  void launch_init(const char* link);
  void launch_init(isolation::Launch& launch, const char* link,
                   const std::function<void()>& meanwhile);
  void send_prepare(bool from_image, const std::string& certificates = {});
  void attach_network(Fd envelope);
  /// Changes nothing if it fails.
  void change_record(const std::function<void(records::SandboxRecord&)>& change);

  const store::Store* store_;
  Programs programs_;
  records::SandboxRecord record_;
  /// On the sandbox's folder, and held by its one keeper.
  Lock lock_;
  Disk disk_;
  exec::OwnNames own_names_;
  /// The temporary names of the file workers that have not said that they have cleaned up.
  std::set<std::string> unfinished_;
  /// Whether an earlier keeper was killed, whose workers may have left such files.
  bool follows_crash_ = false;
  /// From a seal until the next init starts, this keeps the sandbox's IPC objects.
  Fd ipc_namespace_;
  std::optional<pid_t> rebuilding_for_;
  std::optional<Limiter> limiter_;
  isolation::Launched running_;
  std::optional<NetworkManager> network_;
  bool is_frozen_ = false;
  bool has_unflushed_links_ = false;
  /// Of the inits that have ended.
  std::chrono::nanoseconds past_cpu_time_{};
};

}  // namespace sandfork::keeper
