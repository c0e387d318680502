// Describes what sandboxes and providers report.
#pragma once

#include <sandfork/sandbox.hpp>

#include "api/description/describe.hpp"

namespace sandfork {

inline std::string_view to_string(Stream stream) {
  return stream == Stream::out ? "stdout" : "stderr";
}

inline std::string_view to_string(Progress::Kind kind) {
  return kind == Progress::Kind::step ? "step" : "notice";
}

inline std::string_view to_string(FileEvent::Kind kind) {
  switch (kind) {
    case FileEvent::Kind::created: return "created";
    case FileEvent::Kind::written: return "written";
    case FileEvent::Kind::removed: return "removed";
    case FileEvent::Kind::moved_away: return "moved_away";
    case FileEvent::Kind::attributes: break;
  }
  return "attributes";
}

}  // namespace sandfork

namespace sandfork::description {

SANDFORK_ENUM(Change::Kind, "ChangeKind", "How a path has changed.", added, modified, deleted);
SANDFORK_ENUM(Diagnosis::Verdict, "DiagnosisVerdict", "Whether a requirement is met.", ok, warning,
              failed);
SANDFORK_ENUM(FileEvent::Kind, "FileEventKind", "What happened to a watched path.", created,
              written, removed, moved_away, attributes);
SANDFORK_ENUM(FileType, "FileType", "The type of an entry in a directory.", file, directory,
              symlink, other);
SANDFORK_ENUM(Image::Origin, "ImageOrigin", "Where an image came from.", imported, pulled, built,
              recipe);
SANDFORK_ENUM(NetworkMode, "NetworkMode",
              "What happens to a destination that no entry of the policy names.", deny_all,
              allow_all);
SANDFORK_ENUM(Progress::Kind, "ProgressKind", "The kind of a progress report.", step, notice);
SANDFORK_ENUM(PullPolicy, "PullPolicy", "When an image is fetched from its registry.",
              if_not_present, always, never);
SANDFORK_ENUM(SandboxStatus, "SandboxStatus", "The state of a sandbox.", running, paused, stopped);
SANDFORK_ENUM(Stream, "Stream", "An output stream of a process.", out, err);

SANDFORK_RECORD(Progress, "Progress", result, "A report from work that takes long.") {
  field(&T::kind, "kind",
        "A `step` says what the work is doing now. A `notice` is for the user to read.");
  field(&T::text, "text", "The report, in one line.");
  field.omit(&T::is_count);
}

SANDFORK_RECORD(Exit, "Exit", result, "How a command ended.") {
  field(&T::exit_code, "exit_code",
        "As a shell reports it: 128 + N after signal N, and 127 for a missing program.");
  field(&T::signal, "signal", "The signal that ended the command, or 0.");
  field(&T::timed_out, "timed_out", "Whether the command was killed at its timeout.");
  field(&T::out_of_memory, "out_of_memory", "Whether it was killed at the sandbox's memory limit.");
  field(&T::out_of_disk, "out_of_disk", "Whether it was killed at the sandbox's disk limit.");
  field(&T::duration, "duration", "How long the command ran.");
}

SANDFORK_RECORD(RunResult, "RunResult", result,
                "How a command ended, and what it wrote, up to `max_output` of each stream.") {
  field.inherit(std::type_identity<Exit>());
  field(&T::out, "stdout_bytes", "What the command wrote to stdout.", {.form = ValueForm::bytes});
  field(&T::err, "stderr_bytes", "What the command wrote to stderr.", {.form = ValueForm::bytes});
  field(&T::out_truncated, "stdout_truncated", "Whether some of stdout is missing.");
  field(&T::err_truncated, "stderr_truncated", "Whether some of stderr is missing.");
}

SANDFORK_RECORD(Output, "Output", result,
                "A piece of a process's output. It may end in the middle of a character.") {
  field(&T::stream, "stream", "The stream that it was written to.");
  field(&T::bytes, "data", "The bytes that were written.", {.form = ValueForm::bytes});
  field(&T::dropped, "dropped",
        "How many bytes just before these were dropped because nobody read them.");
}

SANDFORK_RECORD(ProcessInfo, "ProcessInfo", result, "The state of a background process.") {
  field(&T::id, "id", "The id by which a client can attach to the process.");
  field(&T::argv, "argv", "The program and its arguments.");
  field(&T::pid, "pid", "The process id inside the sandbox.");
  field(&T::started, "started", "When the process started.");
  field(&T::exit, "exit", "How the process ended. It is unset while the process runs.",
        {.flags = kNotInJson});
  field(&T::left_children, "left_children",
        "Whether it has exited, but something that it started still runs.");
  field(&T::on_terminal, "on_terminal", "Whether it runs on a terminal.", {.flags = kNotInJson});
}

SANDFORK_RECORD(FileInfo, "FileInfo", result, "A file, a directory, or a symlink itself.") {
  field(&T::name, "name", "The last part of its path.");
  field(&T::type, "type", "What kind of entry it is.");
  field(&T::size, "size", "Its size in bytes.");
  field(&T::mode, "mode", "Its permission bits.");
  field(&T::uid, "uid", "The id of its owner.");
  field(&T::gid, "gid", "The id of its group.");
  field(&T::modified, "modified", "When its content last changed.");
  field(&T::link_target, "link_target", "The path that a symlink holds.");
  field.omit(&T::attributes);
}

SANDFORK_RECORD(FileEvent, "FileEvent", result, "A change in a watched directory.") {
  field(&T::kind, "kind", "What happened. A move is `moved_away` and then `created`.");
  field(&T::path, "path", "The path, relative to the watched directory.");
}

SANDFORK_RECORD(Change, "Change", result, "A path whose content, type, mode or owner differs.") {
  field(&T::kind, "kind", "How the path has changed.");
  field(&T::path, "path", "The path that has changed.");
  field(&T::type, "type", "Its type now, or its former type if it was deleted.");
  field(&T::patch, "patch", "The change in git's format, if patches were asked for.",
        {.flags = kNullIfEmpty});
}

SANDFORK_RECORD(Snapshot, "Snapshot", result,
                "The saved files of a sandbox. It stays until it is deleted.") {
  field(&T::id, "id", "The snapshot's id.");
  field(&T::name, "name", "Its name, if it was given one.", {.flags = kNullIfEmpty});
  field(&T::source, "source", "The id of the sandbox that it was taken of.");
  field(&T::image, "image", "The image that that sandbox began with.");
  field(&T::created, "created", "When it was taken.");
  field(&T::damage, "damage", "Why it cannot be restored. Empty if nothing is known to be wrong.",
        {.flags = kNullIfEmpty});
}

SANDFORK_RECORD(NetworkPolicy, "NetworkPolicy", value, "What a sandbox may connect to.") {
  field(&T::mode, "mode", "What happens to a destination that no entry names.",
        {.flags = kPositional});
  field(&T::allow, "allow", "The destinations that are allowed.", {.flags = kPositional});
  field(&T::deny, "deny", "The destinations that are refused. These win over `allow`.",
        {.flags = kPositional});
}

SANDFORK_RECORD(Secret, "Secret", value,
                "A key that stays on the host. Clients write it as `VAR@URL`.") {
  field(&T::variable, "variable", "The host's variable that holds the key.");
  field(&T::url, "url", "The URL that the key may be sent to.");
  field(&T::header, "header", "The only request header that gets the key.",
        {.flags = kNullIfEmpty});
}

SANDFORK_RECORD(Refusal, "Refusal", result,
                "The attempts to reach one destination that were refused for one reason.") {
  field(&T::protocol, "protocol", "The protocol, which is `dns` for a name that was not looked up.",
        {.choices = "tcp udp dns"});
  field(&T::host, "host", "The name or the address.");
  field(&T::port, "port", "The port, or 0 for `dns`.", {.flags = kNullIfEmpty});
  field(&T::reason, "reason", "Why the attempts were refused.");
  field(&T::count, "count", "How many attempts were refused.");
  field(&T::last, "last", "When the latest was refused.");
  field(&T::is_outage, "is_outage",
        "Whether the policy allowed them, but the host's resolver, proxy or network failed.",
        {.flags = kDefaulted});
}

SANDFORK_RECORD(ExposedPort, "ExposedPort", result,
                "The address at which a port of the sandbox can be reached.") {
  field(&T::port, "port", "The port in the sandbox.");
  field(&T::url, "url", "Its URL, without a slash at the end.");
  field(&T::headers, "headers", "The headers that each request needs. They may hold a token.",
        {.flags = kSensitive});
  field(&T::any_user, "any_user", "Whether every user of the machine may connect.",
        {.flags = kDefaulted});
  field(&T::fault, "fault",
        "Why the URL does not lead to the sandbox at present. Empty if it does.",
        {.flags = kDefaulted | kNullIfEmpty});
}

SANDFORK_RECORD(NetworkStatus, "NetworkStatus", result,
                "What a sandbox's network has refused, and what it exposes.") {
  field(&T::refused, "refused",
        "The latest refusals since the sandbox was last started, oldest first.");
  field(&T::exposed, "exposed", "The ports that are exposed.");
  field(&T::fault, "fault",
        "Why the network is closed whatever the policy says. Empty if it is not.",
        {.flags = kNullIfEmpty});
}

SANDFORK_RECORD(Limits, "Limits", result, "A sandbox's limits. One that is unset does not apply.") {
  field(&T::cpus, "cpus", "CPU time as a number of CPUs, so 0.5 is half of one.");
  field(&T::memory, "memory", "The memory, in bytes. Past it, the largest process is killed.",
        {.form = ValueForm::size});
  field(&T::pids, "pids", "The number of processes and threads.");
  field(&T::disk, "disk", "The bytes in files that are added or changed.",
        {.form = ValueForm::size});
  field(&T::ttl, "ttl", "The sandbox is destroyed this long after its creation.");
}

SANDFORK_RECORD(Usage, "Usage", result, "What a sandbox uses, counted as its limits count.") {
  field(&T::cpu_time, "cpu_time", "The CPU time since the sandbox was last started.");
  field(&T::memory, "memory", "The memory in use, in bytes.");
  field(&T::pids, "pids", "The number of processes and threads.");
  field(&T::disk, "disk", "The bytes in files that were added or changed.");
  field(&T::memory_kills, "memory_kills",
        "How many processes were killed for memory since the last start.");
  field(&T::enforcement, "enforcement", "How each limit is enforced, by the limit's name.");
}

SANDFORK_RECORD(SandboxInfo, "SandboxInfo", result,
                "A sandbox's status, and what it was created with.") {
  field(&T::id, "id", "The sandbox's id.");
  field(&T::name, "name", "Its name, if it was given one.", {.flags = kNullIfEmpty});
  field(&T::status, "status", "Whether it is running, paused or stopped.");
  field(&T::image, "image", "The image that it began with.");
  field(&T::from, "from_snapshot", "The id of the snapshot that it was created from, if any.",
        {.flags = kNullIfEmpty, .json_key = "from"});
  field(&T::cwd, "cwd", "The folder in which its commands start.");
  field(&T::user, "user", "The user that its commands run as.");
  field(&T::env, "env", "The variables that its commands get.", {.flags = kNotInJson});
  field(&T::labels, "labels", "Its labels.");
  field(&T::network, "network", "The network policy in force.");
  field(&T::host_ports, "host_ports", "The ports of the host that appear in it.",
        {.flags = kNotInJson});
  field(&T::secrets, "secrets", "The keys that it can use without seeing them.",
        {.flags = kNotInJson});
  field(&T::limits, "limits", "Its limits.");
  field(&T::durable, "durable", "Whether `fsync` in it reaches the disk.");
  field(&T::rename_assist, "rename_assist",
        "Whether directories of its image or snapshot can be renamed.");
  field(&T::detached, "detached", "Whether it outlives the process that created it.");
  field(&T::idle, "idle", "How long it may be unused before it stops itself.");
  field(&T::created, "created", "When it was created.");
  field(&T::damage, "damage",
        "Why its files may not be whole. Empty if nothing is known to be wrong.",
        {.flags = kNullIfEmpty});
  field.omit(&T::image_env, &T::host_env);
}

SANDFORK_RECORD(Image, "Image", result, "A root filesystem that sandboxes start from.") {
  field(&T::id, "id", "The image's id.");
  field(&T::name, "name", "Its name, as short as Docker would show it.");
  field(&T::digest, "digest",
        "The hash of its OCI configuration, or else of the tar that it came from.");
  field(&T::origin, "origin", "Where it came from.");
  field(&T::recipe, "recipe", "For the default image, its tag and the source of its Node.js.",
        {.flags = kNullIfEmpty | kOnlyInJson});
  field(&T::user, "user", "The user that its sandboxes get by default.");
  field(&T::env, "env", "The variables that its sandboxes get.");
  field(&T::working_dir, "working_dir",
        "Its working folder, which a sandbox gets only if it is given as `cwd`.",
        {.flags = kNullIfEmpty});
  field(&T::size, "size", "The bytes in its files, shared or not.");
  field(&T::created, "created", "When it was created.");
  field.omit(&T::is_cached, &T::entrypoint);
}

SANDFORK_RECORD(Diagnosis, "Diagnosis", result,
                "One thing that a provider needs from this machine.") {
  field(&T::id, "id", "The name of the requirement.");
  field(&T::verdict, "verdict", "Whether it is met.");
  field(&T::found, "found", "What was found on this machine.");
  field(&T::fix, "fix", "What to do about it, unless the verdict is `ok`.",
        {.flags = kNullIfEmpty});
}

SANDFORK_RECORD(DiskUsage, "DiskUsage", result,
                "The space that one kind of thing takes in the store.") {
  field(&T::kind, "kind", "`images`, `snapshots`, `sandboxes` or `trash`.", {.json_key = "id"});
  field(&T::count, "count", "How many there are.");
  field(&T::bytes, "bytes", "The bytes that they take.");
}

SANDFORK_RECORD(Finding, "Finding", result, "What was found about one thing in the store.") {
  field(&T::id, "id", "The id of the thing.");
  field(&T::message, "message", "What was found.");
}

}  // namespace sandfork::description
