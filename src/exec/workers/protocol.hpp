// The messages to and from init and its workers. Those run inside the sandbox, so nothing that they
// send can be trusted. base/ipc/wire.hpp has the rule on message numbers.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <sandfork/files.hpp>
#include <sandfork/types.hpp>

#include "base/ipc/channel.hpp"

namespace sandfork::exec {

/// The descriptor on which init finds its keeper.
inline constexpr int kKeeperFd = 3;
/// The descriptor of the seccomp listener for renames, if init is given `kAssistRenames`.
inline constexpr int kRenamesFd = 4;
inline constexpr std::string_view kAssistRenames = "--assist-renames";
inline constexpr const char* kProgramName = "sandfork-init";
inline constexpr std::string_view kHostname = "sandbox";

// The keeper sends these messages to init, which says `Done` once it has started.

/// Comes with the sandbox's root directory, before any request that needs files. Init makes that
/// its root, undoes a rebuild that an earlier init left unfinished, and does not answer.
struct EnterRoot {
  static constexpr std::uint32_t kType = 106;
  /// The sandbox's token for `ReservedNames`.
  std::string token{};
  static auto fields(auto& m) { return std::tie(m.token); }
};

/// Asks init to kill all other processes. Answer: `Done`, after which nothing can write to the
/// sandbox's files. `LeaveRoot` must follow before any other request.
using EndProcesses = wire::Empty<109>;

/// Tells init to let go of the sandbox's root, which the keeper has unmounted. There is no answer.
using LeaveRoot = wire::Empty<111>;

/// Asks init to make a new sandbox ready for use. Answer: `Done`.
struct Prepare {
  static constexpr std::uint32_t kType = 100;
  bool from_image = false;
  std::string cwd{};
  std::string user{};
  /// The address of the sandbox's name server.
  std::string resolver{};
  /// PEM certificates that the sandbox is to trust beside its own.
  std::string certificates{};
  /// If there are any, the certificates come instead in a file, from its position on, and these are
  /// their `certificate_hashes`.
  std::vector<std::uint64_t> certificate_hashes{};
  static auto fields(auto& m) {
    return std::tie(m.from_image, m.cwd, m.user, m.resolver, m.certificates);
  }
  static auto added_fields(auto& m) { return std::tie(m.certificate_hashes); }
};

/// The limits of a worker and of all that it starts.
struct WorkerLimits {
  std::optional<std::uint64_t> file_size{};
  /// Whether the kernel should kill these processes before init when memory runs out.
  bool expendable = false;
  static auto fields(auto& m) { return std::tie(m.file_size, m.expendable); }
};

/// Asks for a supervisor. It comes with the channel on which the supervisor gets `Execute`.
struct ForkSupervisor {
  static constexpr std::uint32_t kType = 101;
  WorkerLimits limits{};
  static auto fields(auto& m) { return std::tie(m.limits); }
};

/// Asks for a file worker. It comes with the channel on which the worker gets a file request, and
/// one on which the worker says `Done` once it has cleaned up and will touch no more files.
struct ForkFileWorker {
  static constexpr std::uint32_t kType = 102;
  std::string user{};
  WorkerLimits limits{};
  /// The name that each file has while the worker writes it.
  std::string temporary{};
  static auto fields(auto& m) { return std::tie(m.user, m.limits, m.temporary); }
};

/// Asks init to send SIGTERM to every process, and to exit when none is left.
struct Terminate {
  static constexpr std::uint32_t kType = 103;
};

/// Init answers `Done` once no process can run and no rename is half done. Only `Thaw` may follow.
struct Freeze {
  static constexpr std::uint32_t kType = 104;
};

struct Thaw {
  static constexpr std::uint32_t kType = 105;
};

// Init sends these messages to the keeper unprompted.

/// Init is about to freeze the commands and rebuild a directory for a rename. It reads no message
/// until it has said `Rebuilt`.
struct Rebuilding {
  static constexpr std::uint32_t kType = 107;
  /// The supervisor of the command that asked for the rename, or the file worker that did.
  std::int32_t worker = 0;
  static auto fields(auto& m) { return std::tie(m.worker); }
};

struct Rebuilt {
  static constexpr std::uint32_t kType = 108;
};

// These messages pass between the keeper and the supervisor of one command.

struct WindowSize {
  std::uint16_t rows = 0;
  std::uint16_t columns = 0;
  static auto fields(auto& m) { return std::tie(m.rows, m.columns); }
};

/// Answer: `Started`, then `Exited`. The channel closes when all that the command started is gone.
struct Execute {
  static constexpr std::uint32_t kType = 110;
  std::vector<std::string> argv{};
  Env env{};
  std::string cwd{};
  std::string user{};
  bool open_stdin = false;
  std::optional<WindowSize> terminal{};
  static auto fields(auto& m) {
    return std::tie(m.argv, m.env, m.cwd, m.user, m.open_stdin, m.terminal);
  }
};

/// This message comes with the terminal, or else with stdout, stderr and, if it is open, stdin.
struct Started {
  static constexpr std::uint32_t kType = 115;  // Do not reuse 111, which older releases send.
  std::int32_t pid = 0;
  std::int32_t supervisor = 0;
  /// The program is missing or cannot be run, so the process has said why and is exiting.
  bool has_failed = false;
  static auto fields(auto& m) { return std::tie(m.pid, m.supervisor, m.has_failed); }
};

struct Exited {
  static constexpr std::uint32_t kType = 112;
  std::int32_t wait_status = 0;
  bool left_children = false;
  static auto fields(auto& m) { return std::tie(m.wait_status, m.left_children); }
};

struct SignalGroup {
  static constexpr std::uint32_t kType = 113;
  std::int32_t number = 0;
  static auto fields(auto& m) { return std::tie(m.number); }
};

struct KillAll {
  static constexpr std::uint32_t kType = 114;
};

// A client sends one request to a file worker, which ends its answer with `Done`.

struct FileRequest {
  enum class Operation : std::uint8_t {
    read,   // The worker sends `Data`.
    write,  // The client sends `Data`, then `Done`.
    list,   // The worker sends `FileEntries`.
    stat,   // The worker sends `FileEntries`, unless the path leads nowhere.
    mkdir,
    move,
    remove,
    upload,    // The client sends a tree.
    download,  // The worker sends a tree.
    watch,     // The worker sends `Done`, then `FileEvents`.
  };

  static constexpr std::uint32_t kType = 120;
  Operation operation = Operation::stat;
  std::string path{};
  std::string destination{};
  std::uint64_t limit = 0;
  std::optional<std::uint32_t> mode{};
  bool recursive = false;
  std::optional<Attributes> attributes{};
  /// The owner of the files that the request creates. If it is empty, the sandbox's user owns them.
  std::string owner{};
  static auto fields(auto& m) {
    return std::tie(m.operation, m.path, m.destination, m.limit, m.mode, m.recursive, m.attributes,
                    m.owner);
  }
};

struct FileEntry {
  std::string name{};
  std::uint32_t mode = 0;
  std::uint32_t uid = 0;
  std::uint32_t gid = 0;
  std::uint64_t size = 0;
  std::int64_t modified_seconds = 0;
  std::uint32_t modified_nanoseconds = 0;
  std::string link_target{};
  Attributes attributes{};
  static auto fields(auto& m) {
    return std::tie(m.name, m.mode, m.uid, m.gid, m.size, m.modified_seconds,
                    m.modified_nanoseconds, m.link_target, m.attributes);
  }
};

struct FileEntries {
  static constexpr std::uint32_t kType = 121;
  std::vector<FileEntry> entries{};
  static auto fields(auto& m) { return std::tie(m.entries); }
};

struct FileEvents {
  struct Event {
    FileEvent::Kind kind{};
    std::string path{};
    static auto fields(auto& m) { return std::tie(m.kind, m.path); }
  };
  static constexpr std::uint32_t kType = 122;
  std::vector<Event> events{};
  static auto fields(auto& m) { return std::tie(m.events); }
};

}  // namespace sandfork::exec
