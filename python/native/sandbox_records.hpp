// How Python sees the types of sandboxes, providers and environments.
#pragma once

#include <sandfork/environment.hpp>
#include <sandfork/providers.hpp>
#include <sandfork/sandbox.hpp>

#include "api/state.hpp"
#include "api/values/validate_network.hpp"
#include "record.hpp"

namespace sandfork {

BOOST_DESCRIBE_ENUM(Change::Kind, added, modified, deleted)
BOOST_DESCRIBE_ENUM(Diagnosis::Verdict, ok, warning, failed)
BOOST_DESCRIBE_ENUM(FileEvent::Kind, created, written, removed, moved_away, attributes)
BOOST_DESCRIBE_ENUM(FileType, file, directory, symlink, other)
BOOST_DESCRIBE_ENUM(Image::Origin, imported, pulled, built, recipe)
BOOST_DESCRIBE_ENUM(NetworkMode, deny_all, allow_all)
BOOST_DESCRIBE_ENUM(Progress::Kind, step, notice)
BOOST_DESCRIBE_ENUM(PullPolicy, if_not_present, always, never)
BOOST_DESCRIBE_ENUM(SandboxStatus, running, paused, stopped)

SANDFORK_RECORD(Change, (), (kind, path, type, patch))
SANDFORK_RECORD(Diagnosis, (), (id, verdict, found, fix))
SANDFORK_RECORD(DiskUsage, (), (kind, count, bytes))
SANDFORK_RECORD(Exit, (), (exit_code, signal, timed_out, out_of_memory, out_of_disk, duration))
SANDFORK_RECORD(ExposedPort, (), (port, url, headers, any_user, fault))
SANDFORK_RECORD(FileEvent, (), (kind, path))
SANDFORK_RECORD(FileInfo, (), (name, type, size, mode, uid, gid, modified, link_target))
SANDFORK_RECORD(Finding, (), (id, message))
SANDFORK_RECORD(Image, (), (id, name, digest, origin, user, env, working_dir, size, created))
SANDFORK_RECORD(Limits, (), (cpus, memory, pids, disk, ttl))
SANDFORK_RECORD(NetworkStatus, (), (refused, exposed, fault))
SANDFORK_RECORD(Output, (), (stream, bytes, dropped))
SANDFORK_RECORD(ProcessInfo, (), (id, argv, pid, started, exit, left_children, on_terminal))
SANDFORK_RECORD(Progress, (), (kind, text))
SANDFORK_RECORD(Refusal, (), (protocol, host, port, reason, count, last))
SANDFORK_RECORD(RunResult, (Exit), (out, err, out_truncated, err_truncated))
SANDFORK_RECORD(SandboxInfo, (),
                (id, name, status, image, from, cwd, user, env, labels, network, host_ports,
                 secrets, limits, durable, rename_assist, detached, idle, created, damage))
SANDFORK_RECORD(Snapshot, (), (id, name, source, image, created, damage))
SANDFORK_RECORD(Usage, (), (cpu_time, memory, pids, disk, memory_kills, enforcement))

BOOST_DESCRIBE_STRUCT(BuildOptions, (), (trust_host_ca, on_progress))
BOOST_DESCRIBE_STRUCT(CreateOptions, (),
                      (provider, image, pull_policy, from, name, cwd, env, user, network,
                       host_ports, secrets, trust_host_ca, limits, labels, durable, rename_assist,
                       detached, idle, timeout, on_progress, host_env))
BOOST_DESCRIBE_STRUCT(DiffOptions, (), (since, patch, within, paths, binary))
BOOST_DESCRIBE_STRUCT(ExportOptions, (), (since, with_env, on_progress))
BOOST_DESCRIBE_STRUCT(ExposeOptions, (), (listen, any_user, until_stop))
BOOST_DESCRIBE_STRUCT(ForkOptions, (), (count, detached))
BOOST_DESCRIBE_STRUCT(ImportOptions, (), (name, onto, on_progress))
BOOST_DESCRIBE_STRUCT(OpenOptions, (),
                      (from, cwd, env, user, network, host_ports, secrets, limits, labels, idle,
                       parent, on_progress))
BOOST_DESCRIBE_STRUCT(ProviderOptions, (), (variables, home))
BOOST_DESCRIBE_STRUCT(ReadOptions, (), (timeout))
BOOST_DESCRIBE_STRUCT(RemoveOptions, (), (recursive))
BOOST_DESCRIBE_STRUCT(RunOptions, (),
                      (input, env, cwd, user, timeout, on_stdout, on_stderr, max_output))
BOOST_DESCRIBE_STRUCT(SnapshotOptions, (), (name, sync))
BOOST_DESCRIBE_STRUCT(StartOptions, (), (env, cwd, user, timeout, open_stdin, terminal, follow))
BOOST_DESCRIBE_STRUCT(TaskOptions, (), (on_progress))
BOOST_DESCRIBE_STRUCT(TerminalSize, (), (rows, columns))
BOOST_DESCRIBE_STRUCT(WaitOptions, (), (timeout, on_stdout, on_stderr, max_output))
BOOST_DESCRIBE_STRUCT(WatchOptions, (), (recursive))
BOOST_DESCRIBE_STRUCT(WriteOptions, (), (mode))

namespace python {

template <>
inline constexpr const char* kWrapper<Environment> = "Environment";
template <>
inline constexpr const char* kWrapper<Process> = "Process";
template <>
inline constexpr const char* kWrapper<Provider> = "Provider";
template <>
inline constexpr const char* kWrapper<Sandbox> = "Sandbox";
template <>
inline constexpr const char* kWrapper<Watch> = "Watch";

template <>
inline constexpr Difference kDifference<&CreateOptions::from>{"from_snapshot"};
template <>
inline constexpr Difference kDifference<&OpenOptions::from>{"from_snapshot"};
template <>
inline constexpr Difference kDifference<&SandboxInfo::from>{"from_snapshot"};
template <>
inline constexpr Difference kDifference<&Limits::disk>{.form = Form::size};
template <>
inline constexpr Difference kDifference<&Limits::memory>{.form = Form::size};
template <>
inline constexpr Difference kDifference<&RunOptions::input>{.form = Form::bytes};
template <>
inline constexpr Difference kDifference<&Output::bytes>{"data", Form::bytes};
template <>
inline constexpr Difference kDifference<&RunResult::out>{"stdout_bytes", Form::bytes};
template <>
inline constexpr Difference kDifference<&RunResult::err>{"stderr_bytes", Form::bytes};
template <>
inline constexpr Difference kDifference<&RunResult::out_truncated>{"stdout_truncated"};
template <>
inline constexpr Difference kDifference<&RunResult::err_truncated>{"stderr_truncated"};

template <>
struct Convert<Sandbox> {
  static nb::object to(Sandbox&& owned) {
    return to_python(std::make_shared<Sandbox>(std::move(owned)));
  }
  /// One that a callback gets.
  static nb::object to(const Sandbox& lent) { return to_python(Internals::view_of(lent)); }
};

template <>
struct Convert<Command> {
  static Command from(nb::handle value, const char* name) {
    if (nb::isinstance<nb::str>(value)) return from_python<std::string>(value, name);
    return from_python<std::vector<std::string>>(value, name);
  }
};

template <>
struct Convert<SnapshotRef> {
  static SnapshotRef from(nb::handle value, const char* name) {
    if (nb::isinstance<nb::str>(value)) return from_python<std::string>(value, name);
    if (!nb::isinstance(value, import_from("sandfork", "Snapshot")))
      refuse_type(name, "a Snapshot, or its id or name", value);
    return from_python<std::string>(value.attr("id"), name);
  }
};

template <>
struct Convert<Stream> {
  static Stream from(nb::handle value, const char* name) {
    return from_python<std::string>(value, name) == "stdout" ? Stream::out : Stream::err;
  }
  static nb::object to(Stream stream) {
    return nb::str(stream == Stream::out ? "stdout" : "stderr");
  }
};

template <>
struct Convert<Secret> {
  static Secret from(nb::handle value, const char* name) {
    return parse_secret(from_python<std::string>(value, name));
  }
  static nb::object to(const Secret& secret) { return to_python(to_string(secret)); }
};

/// A number, or `"HOST:INSIDE"`.
template <>
struct Convert<HostPort> {
  static HostPort from(nb::handle value, const char* name) {
    if (nb::isinstance<nb::str>(value))
      return parse_host_port(from_python<std::string>(value, name));
    return from_python<std::uint16_t>(value, name);
  }
  static nb::object to(const HostPort& port) {
    return port.host == port.inside ? to_python(port.host) : to_python(to_string(port));
  }
};

/// Or only its mode.
template <>
struct Convert<NetworkPolicy> {
  static NetworkPolicy from(nb::handle value, const char* name) {
    if (nb::isinstance<nb::str>(value)) return {from_python<NetworkMode>(value, name)};
    using Entries = std::vector<std::string>;
    const auto mode =
        from_python<std::optional<NetworkMode>>(field_of(value, "mode", name), "mode");
    return {mode.value_or(NetworkMode::unspecified),
            from_python<Entries>(field_of(value, "allow", name), "allow"),
            from_python<Entries>(field_of(value, "deny", name), "deny")};
  }
  static nb::object to(const NetworkPolicy& policy) {
    const nb::object type = import_from("sandfork", "NetworkPolicy");
    if (policy.only_adds_denies()) return type(nb::arg("deny") = to_python(policy.deny));
    return type(to_python(policy.applied_to({}).mode), to_python(policy.allow),
                to_python(policy.deny));
  }
};

template <>
struct Convert<EnvironmentOptions> {
  static EnvironmentOptions from(nb::handle value, const char* name) {
    return from_python<Environment>(value, name).options();
  }
};

template <>
struct Convert<PrepareStep> {
  static PrepareStep from(nb::handle value, const char* name) {
    if (nb::isinstance<nb::str>(value)) return from_python<std::string>(value, name);
    return {from_python<std::string>(field_of(value, "revision", name), "revision"),
            from_python<PrepareStep::Callback>(field_of(value, "function", name), name),
            from_python<std::string>(field_of(value, "nonce", name), "nonce")};
  }
};

}  // namespace python
}  // namespace sandfork
