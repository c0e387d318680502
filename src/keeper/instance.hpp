#pragma once

#include <optional>
#include <string>

#include "base/lock.hpp"
#include "runtime/launch.hpp"
#include "store/catalog.hpp"

namespace sandfork::keeper {

/// A sandbox's files, and the init that runs on them. Init comes and goes: a snapshot ends it, and
/// the next command or file call starts another.
class Instance {
 public:
  /// Publishes the sandbox once its first init is ready. `on_folder` is called before that.
  static Instance create(const store::Store& store, Fd init_program, store::SandboxRecord record,
                         const std::string& base_layer, const std::function<void(int)>& on_folder);
  /// Returns nothing if the sandbox has a keeper.
  static std::optional<Instance> adopt(const store::Store& store, Fd init_program,
                                       const std::string& id);

  const store::SandboxRecord& record() const { return record_; }
  int folder() const { return folder_.get(); }

  void ensure_init();
  template <wire::Message M>
  void tell_init(const M& message, std::initializer_list<int> fds = {}) {
    ensure_init();
    running_.init.send(message, fds, patience());
  }
  /// Readable when init has ended; -1 if there is none.
  int init_process() const { return running_.process.get(); }
  /// Lets the processes handle SIGTERM for a moment first.
  void terminate();
  void end_init();
  /// Unmounting takes time for each cached file, so it is a step of its own, for after an answer.
  void unmount_if_ended();

  /// Nothing may be running. Changes nothing if it fails.
  store::SnapshotRecord snapshot(const std::string& name);
  void destroy();

 private:
  Instance(const store::Store& store, Fd init_program, store::SandboxRecord record,
           std::string path, Lock lock);

  static Patience patience();
  void move_to_new_layer();
  void launch_init();

  const store::Store* store_;
  Fd init_program_;
  store::SandboxRecord record_;
  /// From the store.
  std::string path_;
  /// Held by the sandbox's one keeper.
  Lock lock_;
  Fd folder_;
  /// The topmost layer. It is the writable one, unless it is sealed.
  std::string layer_;
  runtime::Launched running_;
};

}  // namespace sandfork::keeper
