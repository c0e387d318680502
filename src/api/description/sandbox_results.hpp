// Describes what sandboxes and providers report.
#pragma once

#include <sandfork/sandbox.hpp>

#include "api/description/describe.hpp"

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
  MEMBER(kind, "A `step` says what the work is doing now. A `notice` is for the user to read.");
  MEMBER(text, "The report, in one line.");
  field.omit(&T::is_count);
}

SANDFORK_RECORD(Exit, "Exit", result, "How a command ended.") {
  MEMBER(exit_code,
         "As a shell reports it: 128 + N after signal N, and 127 for a missing program.");
  MEMBER(signal, "The signal that ended the command, or 0.");
  MEMBER(timed_out, "Whether the command was killed at its timeout.");
  MEMBER(out_of_memory, "Whether it was killed at the sandbox's memory limit.");
  MEMBER(out_of_disk, "Whether it was killed at the sandbox's disk limit.");
  MEMBER(duration, "How long the command ran.");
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
  MEMBER(stream, "The stream that it was written to.");
  field(&T::bytes, "data", "The bytes that were written.", {.form = ValueForm::bytes});
  MEMBER(dropped, "How many bytes just before these were dropped because nobody read them.");
}

SANDFORK_RECORD(ProcessInfo, "ProcessInfo", result, "The state of a background process.") {
  MEMBER(id, "The id by which a client can attach to the process.");
  MEMBER(argv, "The program and its arguments.");
  MEMBER(pid, "The process id inside the sandbox.");
  MEMBER(started, "When the process started.");
  MEMBER(exit, "How the process ended. It is unset while the process runs.", kNotInJson);
  MEMBER(left_children, "Whether it has exited, but something that it started still runs.");
  MEMBER(on_terminal, "Whether it runs on a terminal.", kNotInJson);
}

SANDFORK_RECORD(FileInfo, "FileInfo", result, "A file, a directory, or a symlink itself.") {
  MEMBER(name, "The last part of its path.");
  MEMBER(type, "What kind of entry it is.");
  MEMBER(size, "Its size in bytes.");
  MEMBER(mode, "Its permission bits.");
  MEMBER(uid, "The id of its owner.");
  MEMBER(gid, "The id of its group.");
  MEMBER(modified, "When its content last changed.");
  MEMBER(link_target, "The path that a symlink holds.");
  field.omit(&T::attributes);
}

SANDFORK_RECORD(FileEvent, "FileEvent", result, "A change in a watched directory.") {
  MEMBER(kind, "What happened. A move is `moved_away` and then `created`.");
  MEMBER(path, "The path, relative to the watched directory.");
}

SANDFORK_RECORD(Change, "Change", result, "A path whose content, type, mode or owner differs.") {
  MEMBER(kind, "How the path has changed.");
  MEMBER(path, "The path that has changed.");
  MEMBER(type, "Its type now, or its former type if it was deleted.");
  MEMBER(patch, "The change in git's format, if patches were asked for.",
         kNullIfEmpty | kNotStored);
}

SANDFORK_RECORD(Snapshot, "Snapshot", result,
                "The saved files of a sandbox. It stays until it is deleted.") {
  MEMBER(id, "The snapshot's id.");
  MEMBER(name, "Its name, if it was given one.", kNullIfEmpty);
  MEMBER(source, "The id of the sandbox that it was taken of.");
  MEMBER(image, "The image that that sandbox began with.");
  MEMBER(created, "When it was taken.");
  MEMBER(damage, "Why it cannot be restored. Empty if nothing is known to be wrong.", kNullIfEmpty);
}

SANDFORK_RECORD(NetworkPolicy, "NetworkPolicy", value, "What a sandbox may connect to.") {
  MEMBER(mode, "What happens to a destination that no entry names.", kPositional);
  MEMBER(allow, "The destinations that are allowed.", kPositional);
  MEMBER(deny, "The destinations that are refused. These win over `allow`.", kPositional);
}

SANDFORK_RECORD(Secret, "Secret", value,
                "A key that stays on the host. Clients write it as `VAR@URL`.") {
  MEMBER(variable, "The host's variable that holds the key.");
  MEMBER(url, "The URL that the key may be sent to.");
  MEMBER(header, "The only request header that gets the key.", kNullIfEmpty);
}

SANDFORK_RECORD(Refusal, "Refusal", result,
                "The attempts to reach one destination that were refused for one reason.") {
  MEMBER(protocol, "The protocol, which is `dns` for a name that was not looked up.",
         {.choices = "tcp udp dns"});
  MEMBER(host, "The name or the address.");
  MEMBER(port, "The port, or 0 for `dns`.", kNullIfEmpty);
  MEMBER(reason, "Why the attempts were refused.");
  MEMBER(count, "How many attempts were refused.");
  MEMBER(last, "When the latest was refused.");
  MEMBER(is_outage,
         "Whether the policy allowed them, but the host's resolver, proxy or network failed.",
         kDefaulted);
}

SANDFORK_RECORD(ExposedPort, "ExposedPort", result,
                "The address at which a port of the sandbox can be reached.") {
  MEMBER(port, "The port in the sandbox.");
  MEMBER(url, "Its URL, without a slash at the end.");
  MEMBER(headers, "The headers that each request needs. They may hold a token.", kSensitive);
  MEMBER(any_user, "Whether every user of the machine may connect.", kDefaulted);
  MEMBER(fault, "Why the URL does not lead to the sandbox at present. Empty if it does.",
         kDefaulted | kNullIfEmpty);
}

SANDFORK_RECORD(NetworkStatus, "NetworkStatus", result,
                "What a sandbox's network has refused, and what it exposes.") {
  MEMBER(refused, "The latest refusals since the sandbox was last started, oldest first.");
  MEMBER(exposed, "The ports that are exposed.");
  MEMBER(fault, "Why the network is closed whatever the policy says. Empty if it is not.",
         kNullIfEmpty);
}

SANDFORK_RECORD(Limits, "Limits", result, "A sandbox's limits. One that is unset does not apply.") {
  MEMBER(cpus, "CPU time as a number of CPUs, so 0.5 is half of one.");
  MEMBER(memory, "The memory, in bytes. Past it, the largest process is killed.",
         {.form = ValueForm::size});
  MEMBER(pids, "The number of processes and threads.");
  MEMBER(disk, "The bytes in files that are added or changed.", {.form = ValueForm::size});
  MEMBER(ttl, "The sandbox is destroyed this long after its creation.", kNotStored);
}

SANDFORK_RECORD(Usage, "Usage", result, "What a sandbox uses, counted as its limits count.") {
  MEMBER(cpu_time, "The CPU time since the sandbox was last started.");
  MEMBER(memory, "The memory in use, in bytes.");
  MEMBER(pids, "The number of processes and threads.");
  MEMBER(disk, "The bytes in files that were added or changed.");
  MEMBER(memory_kills, "How many processes were killed for memory since the last start.");
  MEMBER(enforcement, "How each limit is enforced, by the limit's name.");
}

SANDFORK_RECORD(SandboxInfo, "SandboxInfo", result,
                "A sandbox's status, and what it was created with.") {
  MEMBER(id, "The sandbox's id.");
  MEMBER(name, "Its name, if it was given one.", kNullIfEmpty);
  MEMBER(status, "Whether it is running, paused or stopped.");
  MEMBER(image, "The image that it began with.");
  field(&T::from, "from_snapshot", "The id of the snapshot that it was created from, if any.",
        {.flags = kNullIfEmpty, .json_key = "from"});
  MEMBER(cwd, "The folder in which its commands start.");
  MEMBER(user, "The user that its commands run as.");
  MEMBER(env, "The variables that its commands get.", kNotInJson);
  MEMBER(labels, "Its labels.");
  MEMBER(network, "The network policy in force.");
  MEMBER(host_ports, "The ports of the host that appear in it.", kNotInJson);
  MEMBER(secrets, "The keys that it can use without seeing them.", kNotInJson);
  MEMBER(limits, "Its limits.");
  MEMBER(durable, "Whether `fsync` in it reaches the disk.");
  MEMBER(rename_assist, "Whether directories of its image or snapshot can be renamed.");
  MEMBER(detached, "Whether it outlives the process that created it.");
  MEMBER(idle, "How long it may be unused before it stops itself.");
  MEMBER(created, "When it was created.");
  MEMBER(damage, "Why its files may not be whole. Empty if nothing is known to be wrong.",
         kNullIfEmpty);
  field.omit(&T::image_env, &T::host_env);
}

SANDFORK_RECORD(Image, "Image", result, "A root filesystem that sandboxes start from.") {
  MEMBER(id, "The image's id.");
  MEMBER(name, "Its name, as short as Docker would show it.");
  MEMBER(digest, "The hash of its OCI configuration, or else of the tar that it came from.");
  MEMBER(origin, "Where it came from.");
  MEMBER(recipe, "For the default image, its tag and the source of its Node.js.",
         kNullIfEmpty | kOnlyInJson);
  MEMBER(user, "The user that its sandboxes get by default.");
  MEMBER(env, "The variables that its sandboxes get.");
  MEMBER(working_dir, "Its working folder, which a sandbox gets only if it is given as `cwd`.",
         kNullIfEmpty);
  MEMBER(size, "The bytes in its files, shared or not.");
  MEMBER(created, "When it was created.");
  field.omit(&T::is_cached, &T::entrypoint);
}

SANDFORK_RECORD(Diagnosis, "Diagnosis", result,
                "One thing that a provider needs from this machine.") {
  MEMBER(id, "The name of the requirement.");
  MEMBER(verdict, "Whether it is met.");
  MEMBER(found, "What was found on this machine.");
  MEMBER(fix, "What to do about it, unless the verdict is `ok`.", kNullIfEmpty);
}

SANDFORK_RECORD(DiskUsage, "DiskUsage", result,
                "The space that one kind of thing takes in the store.") {
  MEMBER(kind, "`images`, `snapshots`, `sandboxes` or `trash`.", {.json_key = "id"});
  MEMBER(count, "How many there are.");
  MEMBER(bytes, "The bytes that they take.");
}

SANDFORK_RECORD(Finding, "Finding", result, "What was found about one thing in the store.") {
  MEMBER(id, "The id of the thing.");
  MEMBER(message, "What was found.");
}

}  // namespace sandfork::description

namespace sandfork {

inline std::string_view to_string(Stream stream) {
  return stream == Stream::out ? "stdout" : "stderr";
}
inline std::string_view to_string(Progress::Kind kind) {
  return description::enumerator_name(kind);
}
inline std::string_view to_string(FileEvent::Kind kind) {
  return description::enumerator_name(kind);
}

}  // namespace sandfork
