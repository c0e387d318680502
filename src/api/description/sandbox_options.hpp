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

SANDFORK_RECORD(CreateOptions, "CreateOptions", options, "How a sandbox is created.") {
  field(&T::provider, "provider", "The provider on which the sandbox runs, or its name.");
  field(&T::image, "image", "Any OCI image. Default: `default`, which is built on first use.");
  field(&T::pull_policy, "pull_policy", "When the image is fetched from its registry.");
  field(&T::from, "from_snapshot", "The snapshot to start from, in place of an image.");
  field(&T::name, "name", "Up to 64 letters, digits, `_`, `.` and `-`.");
  field(&T::cwd, "cwd", "The folder in which commands start. Default: `/workspace`.",
        {.form = ValueForm::path});
  field(&T::env, "env", "The variables that commands get.");
  field(&T::host_env, "host_env",
        "Variables whose values come from this process's, such as `Bearer ${TOKEN}`. A snapshot "
        "keeps that text and not the value, so a restore reads `TOKEN` again.");
  field(&T::user, "user", "`NAME`, `UID`, or either with `:GROUP`.");
  field(&T::network, "network",
        "Default: `allow-all`, which is the internet but not the host or its networks.");
  field(&T::host_ports, "host_ports",
        "The TCP ports of the host's loopback that appear on the sandbox's. Each is a number, or "
        "`HOST:INSIDE`.");
  field(&T::secrets, "secrets",
        "Each is `VAR@URL`. The key in the host's `VAR` stays outside, and is added to the "
        "requests that the sandbox makes to `$VAR_URL`.");
  field(&T::trust_host_ca, "trust_host_ca", "Adds the certificates that this machine trusts.");
  field(&T::limits, "limits", "The limits of the sandbox.", {.flags = kFlattened});
  field(&T::idle, "idle",
        "The sandbox stops itself after this long with no command, process or file call.");
  field(&T::labels, "labels", "Up to 32 labels, by which sandboxes can be listed.");
  field(&T::durable, "durable", "Makes `fsync` in the sandbox reach the disk.");
  field(&T::rename_assist, "rename_assist",
        "Lets programs rename directories of the image or snapshot. Default: on.");
  field(&T::detached, "detached",
        "Lets the sandbox outlive its handle and this process, until it is destroyed.");
  field(&T::timeout, "timeout", "The time limit for the creation.");
  field(&T::on_progress, "on_progress",
        "Receives steps and notices. Default: they go to the log of the client.");
  field.omit(&T::stop);
}

SANDFORK_RECORD(EnvironmentOptions, "EnvironmentOptions", options,
                "An image, the steps that prepare it, and the settings of its sandboxes.") {
  field(&T::provider, "provider", "The provider on which its sandboxes run, or its name.");
  field(&T::image, "image", "Any OCI image. Default: `default`. A Dockerfile wins over it.");
  field(&T::pull_policy, "pull_policy", "When the image is fetched from its registry.");
  field(&T::project, "project",
        "The folder that may hold `sandbox/Dockerfile`, and to which the sessions belong.");
  field(&T::env, "env", "The variables that the steps and the sandboxes get.");
  field(&T::host_env, "host_env",
        "Variables whose values come from this process's, such as `Bearer ${TOKEN}`. A snapshot "
        "keeps that text and not the value, so a restore reads `TOKEN` again.");
  field(&T::prepare, "prepare", "The steps, each of which is cached as a snapshot.");
  field(&T::prepare_network, "prepare_network",
        "The network policy of the steps. Default: `allow-all`.");
  field(&T::prepare_secrets, "prepare_secrets", "The secrets of the steps.");
  field(&T::network, "network", "The network policy of its sandboxes. Default: `allow-all`.");
  field(&T::secrets, "secrets",
        "Each is `VAR@URL`. The key in the host's `VAR` stays outside, and is added to the "
        "requests that the sandbox makes to `$VAR_URL`.");
  field(&T::trust_host_ca, "trust_host_ca", "Adds the certificates that this machine trusts.");
  field(&T::limits, "limits", "The limits of the sandbox.", {.flags = kFlattened});
}

SANDFORK_RECORD(OpenOptions, "OpenOptions", options, "How a session is opened.") {
  field(&T::from, "from_snapshot", "The snapshot to start from, in place of the template.");
  field(&T::cwd, "cwd", "The folder in which commands start.", {.form = ValueForm::path});
  field(&T::env, "env", "Variables that are added to the environment's.");
  field(&T::user, "user", "`NAME`, `UID`, or either with `:GROUP`.");
  field(&T::network, "network", "The network policy, which also applies to a session that exists.");
  field(&T::host_ports, "host_ports",
        "The TCP ports of the host's loopback that appear on the sandbox's. Each is a number, or "
        "`HOST:INSIDE`.");
  field(&T::secrets, "secrets",
        "Each is `VAR@URL`. The key in the host's `VAR` stays outside, and is added to the "
        "requests that the sandbox makes to `$VAR_URL`.");
  field(&T::limits, "limits", "The limits of the sandbox.", {.flags = kFlattened});
  field(&T::idle, "idle",
        "The sandbox stops itself after this long with no command, process or file call.");
  field(&T::labels, "labels", "Up to 32 labels, by which sandboxes can be listed.");
  field(&T::parent, "parent", "Another session, whose sandbox this one shares.");
  field(&T::on_progress, "on_progress",
        "Receives steps and notices. Default: they go to the log of the client.");
  field.omit(&T::rename_assist, &T::stop);
}

SANDFORK_RECORD(ProviderOptions, "ProviderOptions", options,
                "Where a provider keeps its state and finds its credentials.") {
  field(&T::home, "home", "The folder of the store. Default: `$SANDFORK_HOME`.");
  field(&T::variables, "variables",
        "Variables that are read in place of this process's, such as `E2B_API_KEY`.");
}

SANDFORK_RECORD(RunOptions, "RunOptions", options, "How a command is run.") {
  field(&T::input, "input", "The command's stdin, which ends after these bytes.",
        {.form = ValueForm::bytes});
  field(&T::env, "env", "Variables that are added to the sandbox's own.");
  field(&T::cwd, "cwd", "The folder in which the command starts. Default: the sandbox's.",
        {.form = ValueForm::path});
  field(&T::user, "user", "`NAME`, `UID`, or either with `:GROUP`. Default: the sandbox's user.");
  field(&T::timeout, "timeout", "Kills the command and all that it started after this long.");
  field(&T::on_stdout, "on_stdout",
        "Receives every byte of stdout as it comes, whatever `max_output` says.");
  field(&T::on_stderr, "on_stderr",
        "Receives every byte of stderr as it comes, whatever `max_output` says.");
  field(&T::max_output, "max_output",
        "How many bytes from the start of each stream the result keeps.");
  field.omit(&T::stop);
}

SANDFORK_RECORD(TerminalSize, "TerminalSize", value,
                "The size of the terminal that a process runs on.") {
  field(&T::rows, "rows", "The height, in lines.", {.flags = kPositional});
  field(&T::columns, "columns", "The width, in characters.", {.flags = kPositional});
}

SANDFORK_RECORD(StartOptions, "StartOptions", options, "How a background process is started.") {
  field(&T::env, "env", "Variables that are added to the sandbox's own.");
  field(&T::cwd, "cwd", "The folder in which the command starts. Default: the sandbox's.",
        {.form = ValueForm::path});
  field(&T::user, "user", "`NAME`, `UID`, or either with `:GROUP`. Default: the sandbox's user.");
  field(&T::timeout, "timeout", "Kills the command and all that it started after this long.");
  field(&T::open_stdin, "open_stdin", "Keeps stdin open for `write`.");
  field(&T::terminal, "terminal", "Runs the command on a terminal of this size.");
  field(&T::follow, "follow",
        "Counts the process as being read from its start, so no early output is dropped.");
  field.omit(&T::foreground);
}

SANDFORK_RECORD(ReadOptions, "ReadOptions", options, "How long a read waits.") {
  field(&T::timeout, "timeout", "Ends the wait with a timeout error after this long.");
  field.omit(&T::stop);
}

SANDFORK_RECORD(WaitOptions, "WaitOptions", options, "How the exit of a process is awaited.") {
  field(&T::timeout, "timeout",
        "Ends the wait with a timeout error after this long. The process runs on.");
  field(&T::on_stdout, "on_stdout",
        "Receives every byte of stdout as it comes, whatever `max_output` says.");
  field(&T::on_stderr, "on_stderr",
        "Receives every byte of stderr as it comes, whatever `max_output` says.");
  field(&T::max_output, "max_output",
        "How many bytes from the start of each stream the result keeps.");
  field.omit(&T::stop);
}

SANDFORK_RECORD(WriteOptions, "WriteOptions", options, "How a file is written.") {
  field(&T::mode, "mode",
        "The permission bits. Default: those of the file that is replaced, or 0644.");
  field.omit(&T::attributes);
}

SANDFORK_RECORD(RemoveOptions, "RemoveOptions", options, "How a path is removed.") {
  field(&T::recursive, "recursive", "Removes a directory with all that is in it.");
}

SANDFORK_RECORD(WatchOptions, "WatchOptions", options, "How a directory is watched.") {
  field(&T::recursive, "recursive", "Watches the directories below it too.");
}

SANDFORK_RECORD(ExposeOptions, "ExposeOptions", options, "How a port is exposed.") {
  field(&T::listen, "listen",
        "The port of the host's loopback. Default: the one it has, or else a free one.");
  field(&T::any_user, "any_user",
        "Lets every user of the machine connect, not only you, root and your sandboxes. A provider "
        "whose URLs are public exposes no port without it.");
  field(&T::until_stop, "until_stop",
        "Closes the port when the sandbox stops, unless it was already exposed.");
}

SANDFORK_RECORD(SnapshotOptions, "SnapshotOptions", options, "How a snapshot is taken.") {
  field(&T::name, "name", "A name for the snapshot.", {.flags = kPositional});
  field(&T::sync, "sync", "Waits until the snapshot would survive a power cut.");
}

SANDFORK_RECORD(ForkOptions, "ForkOptions", options, "How a sandbox is forked.") {
  field(&T::count, "count", "How many forks to make.", {.flags = kRequired | kPositional});
  field(&T::detached, "detached", "Lets the forks outlive their handles and this process.");
  field.omit(&T::stop);
}

SANDFORK_RECORD(DiffOptions, "DiffOptions", options,
                "What a diff compares, and how much it reports.") {
  field(&T::since, "since",
        "The snapshot to compare with. Default: what the sandbox was created from.",
        {.flags = kPositional});
  field(&T::patch, "patch", "Fills in the `patch` of each change.");
  field(&T::within, "within",
        "Only this folder counts, and the paths in patches are relative to it.",
        {.form = ValueForm::path});
  field(&T::paths, "paths", "Only these paths count, and what is in them. Default: all.");
  field(&T::binary, "binary", "Puts binary and large files in the patches too.");
  field.omit(&T::max_patch_bytes, &T::stop);
}

SANDFORK_RECORD(ExportOptions, "ExportOptions", options, "How a snapshot is exported.") {
  field(&T::since, "since", "Writes only what differs from this snapshot.");
  field(&T::with_env, "with_env",
        "Includes the values that were given as `env`, which are otherwise left out.");
  field(&T::on_progress, "on_progress",
        "Receives steps and notices. Default: they go to the log of the client.");
  field.omit(&T::stop);
}

SANDFORK_RECORD(ImportOptions, "ImportOptions", options, "How a snapshot is imported.") {
  field(&T::name, "name", "Default: the name that it was exported with, if that is free.",
        {.flags = kPositional});
  field(&T::onto, "onto",
        "For a file that was exported `since` a snapshot: this store's copy of that snapshot.");
  field(&T::on_progress, "on_progress",
        "Receives steps and notices. Default: they go to the log of the client.");
  field.omit(&T::stop);
}

SANDFORK_RECORD(BuildOptions, "BuildOptions", options, "How an image is built.") {
  field(&T::trust_host_ca, "trust_host_ca",
        "Lets `RUN` steps trust the certificates that this machine trusts.");
  field(&T::on_progress, "on_progress",
        "Receives steps and notices. Default: they go to the log of the client.");
  field.omit(&T::stop);
}

SANDFORK_RECORD(TaskOptions, "TaskOptions", options,
                "The options of any work that may take long.") {
  field(&T::on_progress, "on_progress",
        "Receives steps and notices. Default: they go to the log of the client.");
  field.omit(&T::stop);
}

}  // namespace sandfork::description
