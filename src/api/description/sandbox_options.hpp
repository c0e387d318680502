// Describes the options that the calls on sandboxes, providers and environments take.
#pragma once

#include <sandfork/environment.hpp>
#include <sandfork/providers.hpp>

#include "api/description/sandbox_results.hpp"

namespace sandfork::description {

template <>
inline constexpr const char* kHandleName<Environment> = "Environment";
template <>
inline constexpr const char* kHandleName<Process> = "Process";
template <>
inline constexpr const char* kHandleName<Provider> = "Provider";
template <>
inline constexpr const char* kHandleName<Sandbox> = "Sandbox";
template <>
inline constexpr const char* kHandleName<Watch> = "Watch";

// The documentation of fields that several records have.
inline constexpr const char* kOnProgressDoc =
    "Receives steps and notices. Default: they go to the log of the client.";
inline constexpr const char* kHostEnvDoc =
    "Variables whose values come from this process's, such as `Bearer ${TOKEN}`. A snapshot "
    "keeps that text and not the value, so a restore reads `TOKEN` again.";
inline constexpr const char* kHostPortsDoc =
    "The TCP ports of the host's loopback that appear on the sandbox's. Each is a number, or "
    "`HOST:INSIDE`.";
inline constexpr const char* kSecretsDoc =
    "Each is `VAR@URL`. The key in the host's `VAR` stays outside, and is added to the "
    "requests that the sandbox makes to `$VAR_URL`.";
inline constexpr const char* kIdleDoc =
    "The sandbox stops itself after this long with no command, process or file call.";

SANDFORK_RECORD(CreateOptions, "CreateOptions", options, "How a sandbox is created.") {
  MEMBER(provider, "The provider on which the sandbox runs, or its name.");
  MEMBER(image, "Any OCI image. Default: `default`, which is built on first use.");
  MEMBER(pull_policy, "When the image is fetched from its registry.");
  field(&T::from, "from_snapshot", "The snapshot to start from, in place of an image.");
  MEMBER(name, "Up to 64 letters, digits, `_`, `.` and `-`.");
  MEMBER(cwd, "The folder in which commands start. Default: `/workspace`.",
         {.form = ValueForm::path});
  MEMBER(env, "The variables that commands get.");
  MEMBER(host_env, kHostEnvDoc);
  MEMBER(user, "`NAME`, `UID`, or either with `:GROUP`.");
  MEMBER(network, "Default: `allow-all`, which is the internet but not the host or its networks.");
  MEMBER(host_ports, kHostPortsDoc);
  MEMBER(secrets, kSecretsDoc);
  MEMBER(trust_host_ca, "Adds the certificates that this machine trusts.");
  MEMBER(limits, "The limits of the sandbox.", kFlattened);
  MEMBER(idle, kIdleDoc);
  MEMBER(labels, "Up to 32 labels, by which sandboxes can be listed.");
  MEMBER(durable, "Makes `fsync` in the sandbox reach the disk.");
  MEMBER(rename_assist, "Lets programs rename directories of the image or snapshot. Default: on.");
  MEMBER(detached, "Lets the sandbox outlive its handle and this process, until it is destroyed.");
  MEMBER(timeout, "The time limit for the creation.");
  MEMBER(on_progress, kOnProgressDoc);
  field.omit(&T::stop);
}

SANDFORK_RECORD(EnvironmentOptions, "EnvironmentOptions", options,
                "An image, the steps that prepare it, and the settings of its sandboxes.") {
  MEMBER(provider, "The provider on which its sandboxes run, or its name.");
  MEMBER(image, "Any OCI image. Default: `default`. A Dockerfile wins over it.");
  MEMBER(pull_policy, "When the image is fetched from its registry.");
  MEMBER(project,
         "The folder that may hold `sandbox/Dockerfile`, and to which the sessions belong.");
  MEMBER(env, "The variables that the steps and the sandboxes get.");
  MEMBER(host_env, kHostEnvDoc);
  MEMBER(prepare, "The steps, each of which is cached as a snapshot.");
  MEMBER(prepare_network, "The network policy of the steps. Default: `allow-all`.");
  MEMBER(prepare_secrets, "The secrets of the steps.");
  MEMBER(network, "The network policy of its sandboxes. Default: `allow-all`.");
  MEMBER(secrets, kSecretsDoc);
  MEMBER(trust_host_ca, "Adds the certificates that this machine trusts.");
  MEMBER(limits, "The limits of the sandbox.", kFlattened);
}

SANDFORK_RECORD(OpenOptions, "OpenOptions", options, "How a session is opened.") {
  field(&T::from, "from_snapshot", "The snapshot to start from, in place of the template.");
  MEMBER(cwd, "The folder in which commands start.", {.form = ValueForm::path});
  MEMBER(env, "Variables that are added to the environment's.");
  MEMBER(user, "`NAME`, `UID`, or either with `:GROUP`.");
  MEMBER(network, "The network policy, which also applies to a session that exists.");
  MEMBER(host_ports, kHostPortsDoc);
  MEMBER(secrets, kSecretsDoc);
  MEMBER(limits, "The limits of the sandbox.", kFlattened);
  MEMBER(idle, kIdleDoc);
  MEMBER(labels, "Up to 32 labels, by which sandboxes can be listed.");
  MEMBER(parent, "Another session, whose sandbox this one shares.");
  MEMBER(on_progress, kOnProgressDoc);
  field.omit(&T::rename_assist, &T::stop);
}

SANDFORK_RECORD(ProviderOptions, "ProviderOptions", options,
                "Where a provider keeps its state and finds its credentials.") {
  MEMBER(home, "The folder of the store. Default: `$SANDFORK_HOME`.");
  MEMBER(variables, "Variables that are read in place of this process's, such as `E2B_API_KEY`.");
}

/// Lists the fields that say where the output of a command goes.
template <class T, class Visit>
constexpr void output_fields(FieldList<Visit>& field) {
  MEMBER(on_stdout, "Receives every byte of stdout as it comes, whatever `max_output` says.");
  MEMBER(on_stderr, "Receives every byte of stderr as it comes, whatever `max_output` says.");
  MEMBER(max_output, "How many bytes from the start of each stream the result keeps.");
}

/// Lists the fields that all commands have, in the foreground or the background.
template <class T, class Visit>
constexpr void command_fields(FieldList<Visit>& field) {
  MEMBER(env, "Variables that are added to the sandbox's own.");
  MEMBER(cwd, "The folder in which the command starts. Default: the sandbox's.",
         {.form = ValueForm::path});
  MEMBER(user, "`NAME`, `UID`, or either with `:GROUP`. Default: the sandbox's user.");
  MEMBER(timeout, "Kills the command and all that it started after this long.");
}

SANDFORK_RECORD(RunOptions, "RunOptions", options, "How a command is run.") {
  MEMBER(input, "The command's stdin, which ends after these bytes.", {.form = ValueForm::bytes});
  command_fields<T>(field);
  output_fields<T>(field);
  field.omit(&T::stop);
}

SANDFORK_RECORD(TerminalSize, "TerminalSize", value,
                "The size of the terminal that a process runs on.") {
  MEMBER(rows, "The height, in lines.", kPositional);
  MEMBER(columns, "The width, in characters.", kPositional);
}

SANDFORK_RECORD(StartOptions, "StartOptions", options, "How a background process is started.") {
  command_fields<T>(field);
  MEMBER(open_stdin, "Keeps stdin open for `write`.");
  MEMBER(terminal, "Runs the command on a terminal of this size.");
  MEMBER(follow, "Counts the process as being read from its start, so no early output is dropped.");
  field.omit(&T::foreground);
}

SANDFORK_RECORD(ReadOptions, "ReadOptions", options, "How long a read waits.") {
  MEMBER(timeout, "Ends the wait with a timeout error after this long.");
  field.omit(&T::stop);
}

SANDFORK_RECORD(WaitOptions, "WaitOptions", options, "How the exit of a process is awaited.") {
  MEMBER(timeout, "Ends the wait with a timeout error after this long. The process runs on.");
  output_fields<T>(field);
  field.omit(&T::stop);
}

SANDFORK_RECORD(WriteOptions, "WriteOptions", options, "How a file is written.") {
  MEMBER(mode, "The permission bits. Default: those of the file that is replaced, or 0644.");
  field.omit(&T::attributes);
}

SANDFORK_RECORD(RemoveOptions, "RemoveOptions", options, "How a path is removed.") {
  MEMBER(recursive, "Removes a directory with all that is in it.");
}

SANDFORK_RECORD(WatchOptions, "WatchOptions", options, "How a directory is watched.") {
  MEMBER(recursive, "Watches the directories below it too.");
}

SANDFORK_RECORD(ExposeOptions, "ExposeOptions", options, "How a port is exposed.") {
  MEMBER(listen, "The port of the host's loopback. Default: the one it has, or else a free one.");
  MEMBER(
      any_user,
      "Lets every user of the machine connect, not only you, root and your sandboxes. A provider "
      "whose URLs are public exposes no port without it.");
  MEMBER(until_stop, "Closes the port when the sandbox stops, unless it was already exposed.");
}

SANDFORK_RECORD(SnapshotOptions, "SnapshotOptions", options, "How a snapshot is taken.") {
  MEMBER(name, "A name for the snapshot.", kPositional);
  MEMBER(sync, "Waits until the snapshot would survive a power cut.");
  MEMBER(on_progress, kOnProgressDoc);
  field.omit(&T::stop);
}

SANDFORK_RECORD(ForkOptions, "ForkOptions", options, "How a sandbox is forked.") {
  MEMBER(count, "How many forks to make.", kRequired | kPositional);
  MEMBER(detached, "Lets the forks outlive their handles and this process.");
  MEMBER(on_progress, kOnProgressDoc);
  field.omit(&T::stop);
}

SANDFORK_RECORD(DiffOptions, "DiffOptions", options,
                "What a diff compares, and how much it reports.") {
  MEMBER(since, "The snapshot to compare with. Default: what the sandbox was created from.",
         kPositional);
  MEMBER(patch, "Fills in the `patch` of each change.");
  MEMBER(within, "Only this folder counts, and the paths in patches are relative to it.",
         {.form = ValueForm::path});
  MEMBER(paths, "Only these paths count, and what is in them. Default: all.");
  MEMBER(binary, "Puts binary and large files in the patches too.");
  field.omit(&T::max_patch_bytes, &T::stop);
}

SANDFORK_RECORD(ExportOptions, "ExportOptions", options, "How a snapshot is exported.") {
  MEMBER(since, "Writes only what differs from this snapshot.");
  MEMBER(with_env, "Includes the values that were given as `env`, which are otherwise left out.");
  MEMBER(on_progress, kOnProgressDoc);
  field.omit(&T::stop);
}

SANDFORK_RECORD(ImportOptions, "ImportOptions", options, "How a snapshot is imported.") {
  MEMBER(name, "Default: the name that it was exported with, if that is free.", kPositional);
  MEMBER(onto,
         "For a file that was exported `since` a snapshot: this store's copy of that snapshot.");
  MEMBER(on_progress, kOnProgressDoc);
  field.omit(&T::stop);
}

SANDFORK_RECORD(BuildOptions, "BuildOptions", options, "How an image is built.") {
  MEMBER(trust_host_ca, "Lets `RUN` steps trust the certificates that this machine trusts.");
  MEMBER(on_progress, kOnProgressDoc);
  field.omit(&T::stop);
}

SANDFORK_RECORD(TaskOptions, "TaskOptions", options,
                "The options of any work that may take long.") {
  MEMBER(on_progress, kOnProgressDoc);
  field.omit(&T::stop);
}

}  // namespace sandfork::description
