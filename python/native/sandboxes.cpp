// Sandboxes, with their processes, files and network.
#include "bind.hpp"
#include "sandbox_records.hpp"

namespace sandfork::python {
namespace {

using Text = std::string;

/// Makes a method of `Files`, `Processes`, `Network` or `Ports` a function of their sandbox, which
/// Python then keeps alive for the call.
template <auto part, auto method>
struct Through;

template <auto part, class Part, class Result, class... Arguments,
          Result (Part::*method)(Arguments...) const>
struct Through<part, method> {
  static Result call(const Sandbox& sandbox, Arguments... arguments) {
    return ((sandbox.*part)().*method)(arguments...);
  }
};

template <auto method>
constexpr auto kOfFiles = &Through<&Sandbox::files, method>::call;
template <auto method>
constexpr auto kOfProcesses = &Through<&Sandbox::processes, method>::call;
template <auto method>
constexpr auto kOfNetwork = &Through<&Sandbox::network, method>::call;

/// As the destructor, but it reports a failure.
void leave(const Sandbox& sandbox) {
  if (Internals::state_of(sandbox).owner == ::getpid()) sandbox.destroy();
}

Bytes read_file(const Sandbox& sandbox, const Text& path) { return {sandbox.files().read(path)}; }

void write_file(const Sandbox& sandbox, const Text& path, const Bytes& bytes,
                const WriteOptions& options) {
  sandbox.files().write(path, bytes.content, options);
}

void write_to(Process& process, const Bytes& bytes) {
  process.write(bytes.content, current_stop());
}

void bind_files(Binder& module) {
  module.add("files_read", &read_file, "self", "path");
  module.add("files_write", &write_file, "self", "path", "content", "options");
  module.add("files_list", kOfFiles<&Files::list>, "self", "path");
  module.add("files_stat", kOfFiles<&Files::stat>, "self", "path");
  module.add("files_exists", kOfFiles<&Files::exists>, "self", "path");
  module.add("files_mkdir", kOfFiles<&Files::mkdir>, "self", "path");
  module.add("files_move", kOfFiles<&Files::move>, "self", "source", "target");
  module.add("files_remove", kOfFiles<&Files::remove>, "self", "path", "options");
  module.add("files_upload", kOfFiles<&Files::upload>, "self", "source", "target");
  module.add("files_download", kOfFiles<&Files::download>, "self", "source", "target");
  module.add("files_watch", kOfFiles<&Files::watch>, "self", "path", "options");
  module.add("watch_read", &Watch::read, "self", "options");
}

void bind_processes(Binder& module) {
  module.add("processes_start", kOfProcesses<&Processes::start>, "self", "command", "options");
  module.add("processes_attach", kOfProcesses<&Processes::attach>, "self", "process");
  module.add("processes_list", kOfProcesses<&Processes::list>, "self");
  module.add_quick("process_id", &Process::id, "self");
  module.add_quick("process_failed_to_start", &Process::failed_to_start, "self");
  module.add("process_write", &write_to, "self", "data");
  module.add("process_close_stdin", &Process::close_stdin, "self");
  module.add("process_resize", &Process::resize, "self", "size");
  module.add("process_signal", &Process::signal, "self", "number");
  module.add("process_kill", &Process::kill, "self");
  module.add("process_logs", &Process::logs, "self");
  module.add("process_read", &Process::read, "self", "options");
  module.add_quick("process_unread", &Process::unread, "self", "output");
  module.add("process_wait", &Process::wait, "self", "options");
}

}  // namespace

void bind_sandboxes(Binder& module) {
  module.add("create_sandbox", &create_sandbox, "options");
  module.add_quick("sandbox_id", &Sandbox::id, "self");
  module.add_quick("sandbox_cwd", &Sandbox::cwd, "self");
  module.add_quick("sandbox_provider", &Sandbox::provider, "self");
  module.add("sandbox_info", &Sandbox::info, "self");
  module.add("sandbox_usage", &Sandbox::usage, "self");
  module.add("sandbox_run", &Sandbox::run, "self", "command", "options");
  module.add("sandbox_snapshot", &Sandbox::snapshot, "self", "options");
  module.add("sandbox_fork", &Sandbox::fork, "self", "options");
  module.add("sandbox_rollback", &Sandbox::rollback, "self", "snapshot");
  module.add("sandbox_diff", &Sandbox::diff, "self", "options");
  module.add("sandbox_pause", &Sandbox::pause, "self");
  module.add("sandbox_resume", &Sandbox::resume, "self");
  module.add("sandbox_stop", &Sandbox::stop, "self");
  module.add("sandbox_start", &Sandbox::start, "self");
  module.add("sandbox_destroy", &Sandbox::destroy, "self");
  module.add("sandbox_leave", &leave, "self");
  module.add("network_set_policy", kOfNetwork<&Network::set_policy>, "self", "policy");
  module.add("network_add_host_port", kOfNetwork<&Network::add_host_port>, "self", "port");
  module.add("network_remove_host_port", kOfNetwork<&Network::remove_host_port>, "self", "inside");
  module.add("network_status", kOfNetwork<&Network::status>, "self");
  module.add("ports_expose", &Through<&Sandbox::ports, &Ports::expose>::call, "self", "port",
             "options");
  module.add("ports_close", &Through<&Sandbox::ports, &Ports::close>::call, "self", "port");
  bind_files(module);
  bind_processes(module);
}

}  // namespace sandfork::python
