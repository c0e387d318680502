// Describes the calls on sandboxes, providers and environments. Each function here passes
// `call(description, function)` one call after another.
#pragma once

#include "api/description/adapters.hpp"
#include "api/description/sandbox_options.hpp"

namespace sandfork::description {

template <class Visit>
void describe_provider_calls(Visit& call) {
  call({"Provider.new",
        kInternal | kHost,
        {"name", "options"},
        "Returns the provider of that name, without contacting it."},
       &make_provider);
  call({"Provider.name", kProperty, {"self"}, "The provider's name, such as `local`."},
       &Provider::name);
  call({"Provider.capabilities",
        kWaits,
        {"self"},
        "Returns what the provider can do, and in which mode. Anything else is unsupported."},
       &capability_modes);
  call({"Provider.diagnose",
        kWaits,
        {"self"},
        "Checks what the provider needs from this machine, as `sandfork doctor` does."},
       &Provider::diagnose);
  call({"Provider.connect",
        kWaits,
        {"self", "sandbox"},
        "Returns a sandbox that exists. It is detached, so it stays when the result is dropped."},
       &Provider::connect);
  call({"Provider.list_sandboxes",
        kWaits,
        {"self", {"labels", ValueForm::plain, "null"}},
        "Lists the sandboxes that have all of these labels."},
       &list_sandboxes);
  call(
      {"Provider.destroy", kWaits, {"self", "sandbox"}, "Removes a sandbox's processes and files."},
      &Provider::destroy);
  call({"Provider.list_snapshots",
        kWaits,
        {"self"},
        "Lists the snapshots of all sandboxes, past and present."},
       &Provider::list_snapshots);
  call({"Provider.find_snapshot",
        kWaits,
        {"self", "snapshot"},
        "Looks up a snapshot by its id or name."},
       &Provider::find_snapshot);
  call({"Provider.delete_snapshot",
        kWaits,
        {"self", "snapshot"},
        "Deletes a snapshot. Sandboxes that were created from it keep their files."},
       &Provider::delete_snapshot);
  call({"Provider.diff",
        kWaits,
        {"self", "snapshot", "options"},
        "Returns what changed up to a snapshot."},
       &Provider::diff);
  call({"Provider.export_snapshot",
        kWaits | kHost,
        {"self", "snapshot", "file", "options"},
        "Writes a snapshot's files and settings to one file."},
       &Provider::export_snapshot);
  call({"Provider.import_snapshot",
        kWaits | kHost,
        {"self", "file", "options"},
        "Reads an exported snapshot. Its secrets, host ports and `allow` entries are left out."},
       &Provider::import_snapshot);
  call({"Provider.pull_image",
        kWaits | kHost,
        {"self", "reference", "options"},
        "Pulls an image from its registry, with the user's logins."},
       &Provider::pull_image);
  call({"Provider.push_image",
        kWaits | kHost,
        {"self", "image", "reference", "options", {"with_env", ValueForm::plain, "false"}},
        "Pushes an image, or a snapshot by its id, and returns the reference with its digest. The "
        "values that were given as `env` are left out, unless `with_env` is set."},
       &Provider::push_image);
  call({"Provider.build_image",
        kWaits | kHost,
        {"self", "context", "name", "options"},
        "Builds an image from the `Dockerfile` in the folder `context`."},
       &Provider::build_image);
  call({"Provider.tag_image", kWaits, {"self", "image", "name"}, "Gives an image one more name."},
       &Provider::tag_image);
  call({"Provider.import_image",
        kWaits | kHost,
        {"self", "archive", "name", "options"},
        "Imports an OCI archive, a `docker save` file or a root filesystem tar."},
       &Provider::import_image);
  call(
      {"Provider.list_images", kWaits, {"self"}, "Lists the images, with one entry for each name."},
      &Provider::list_images);
  call({"Provider.delete_image",
        kWaits,
        {"self", "image"},
        "Deletes an image. Sandboxes and snapshots keep their files."},
       &Provider::delete_image);
  call({"Provider.disk_usage",
        kWaits,
        {"self", "options"},
        "Returns the space that the store takes, as `sandfork df` does."},
       &Provider::disk_usage);
  call({"Provider.check",
        kWaits,
        {"self", "options"},
        "Returns what in the store is damaged, or may be. It changes nothing."},
       &Provider::check);
  call({"Provider.collect_garbage",
        kWaits,
        {"self", "options"},
        "Removes what crashes left behind, and returns what that was. It is safe at any time."},
       &Provider::collect_garbage);
}

template <class Visit>
void describe_environment_calls(Visit& call) {
  call({"Environment.new",
        kWaits | kHost | kInternal,
        {"options"},
        "Checks the options, and returns an environment with them.",
        {"ttl"}},
       &environment);
  call({"Environment.from_project",
        kWaits | kHost,
        {"project", "options"},
        "Returns the environment that a project's `sandfork.toml` describes."},
       &environment_of_project);
  call(
      {"Environment.provider", kProperty, {"self"}, "The provider on which its sandboxes run."},
      +[](const Environment& of) { return of.options().provider; });
  call({"Environment.prepare",
        kWaits | kHost,
        {"self", "options"},
        "Runs the steps that are not cached, and returns the template."},
       &Environment::prepare);
  call({"Environment.create_sandbox",
        kWaits | kHost,
        {"self", "options"},
        "Creates a sandbox that is a copy of the template.",
        {"provider", "image", "pull_policy", "from_snapshot", "trust_host_ca", "rename_assist"}},
       &Environment::create_sandbox);
  call({"Environment.open_session",
        kWaits | kHost,
        {"self", "session", "options"},
        "Returns the sandbox of a named session, and creates or starts it if need be."},
       &Environment::open);
  call({"Environment.find_session",
        kWaits,
        {"self", "session"},
        "Returns a session's sandbox, without starting it."},
       &Environment::find);
  call({"Environment.destroy_session",
        kWaits,
        {"self", "session"},
        "Removes a session, and returns whether there was one."},
       &Environment::destroy);
}

template <class Visit>
void describe_sandbox_calls(Visit& call) {
  call({"create_sandbox",
        kWaits | kHost,
        {"options"},
        "Returns a sandbox that is ready for commands. One that is made `from_snapshot` inherits "
        "the settings that are not given here. A size is in bytes, or a text such as `512M`."},
       &create_sandbox);
  call({"Sandbox.id", kProperty, {"self"}, "The sandbox's id."}, &Sandbox::id);
  call({"Sandbox.cwd", kProperty, {"self"}, "The folder in which its commands start."},
       &Sandbox::cwd);
  call({"Sandbox.provider", kProperty, {"self"}, "The provider on which it runs."},
       &Sandbox::provider);
  call({"Sandbox.run",
        kWaits,
        {"self", "command", "options"},
        "Runs a command, and waits for its exit."},
       &Sandbox::run);
  call({"Sandbox.snapshot",
        kWaits,
        {"self", "options"},
        "Saves the sandbox's files as they are at one instant."},
       &Sandbox::snapshot);
  call({"Sandbox.fork_many",
        kWaits,
        {"self", "options"},
        "Makes several forks of one instant. Either all of them are made, or none."},
       &Sandbox::fork);
  call({"Sandbox.rollback",
        kWaits,
        {"self", "snapshot"},
        "Kills the processes, and replaces the files with those of any snapshot."},
       &Sandbox::rollback);
  call({"Sandbox.diff",
        kWaits,
        {"self", "options"},
        "Returns what has changed in the sandbox's files."},
       &Sandbox::diff);
  call({"Sandbox.info",
        kWaits,
        {"self"},
        "Returns the sandbox's status, and what it was created with."},
       &Sandbox::info);
  call({"Sandbox.usage", kWaits, {"self"}, "Returns its use of CPU, memory, processes and disk."},
       &Sandbox::usage);
  call({"Sandbox.pause",
        kWaits,
        {"self"},
        "Freezes every process. New commands and file calls are refused until `resume`."},
       &Sandbox::pause);
  call({"Sandbox.resume", kWaits, {"self"}, "Lets the processes of a paused sandbox carry on."},
       &Sandbox::resume);
  call({"Sandbox.stop", kWaits, {"self"}, "Ends the processes and keeps the files."},
       &Sandbox::stop);
  call({"Sandbox.start", kWaits, {"self"}, "Starts a stopped sandbox again."}, &Sandbox::start);
  call({"Sandbox.destroy",
        kWaits,
        {"self"},
        "Removes the processes and the files, also of a detached sandbox. It can be repeated."},
       &Sandbox::destroy);
  call({"Sandbox.leave",
        kWaits | kInternal,
        {"self"},
        "Destroys the sandbox unless it is detached or belongs to another process."},
       &destroy_if_owned);
}

template <class Visit>
void describe_network_calls(Visit& call) {
  call({"Network.set_policy",
        kWaits | kHost,
        {"sandbox", "policy"},
        "Replaces the policy, or adds to it if `policy` has only `deny`. The connections that the "
        "new policy forbids are reset."},
       kThrough<&Sandbox::network, &Network::set_policy>);
  call({"Network.add_host_port",
        kWaits | kHost,
        {"sandbox", "port"},
        "Makes a TCP port of the host's loopback appear on the sandbox's. `HOST:INSIDE` gives the "
        "port another number inside. It replaces any host port that has the same number inside."},
       kThrough<&Sandbox::network, &Network::add_host_port>);
  call({"Network.remove_host_port",
        kWaits,
        {"sandbox", "inside"},
        "Removes the host port that has this number inside, and resets its connections."},
       kThrough<&Sandbox::network, &Network::remove_host_port>);
  call({"Network.status",
        kWaits,
        {"sandbox"},
        "Returns the connections that were refused, and the ports that are exposed."},
       kThrough<&Sandbox::network, &Network::status>);
  call({"Ports.expose",
        kWaits | kHost,
        {"sandbox", "port", "options"},
        "Makes a TCP port of the sandbox's loopback reachable, under any policy. A URL on this "
        "machine works again after a restart, and no snapshot or fork inherits it."},
       kThrough<&Sandbox::ports, &Ports::expose>);
  call({"Ports.close",
        kWaits,
        {"sandbox", "port"},
        "Undoes `expose`, and resets the port's connections."},
       kThrough<&Sandbox::ports, &Ports::close>);
}

template <class Visit>
void describe_file_calls(Visit& call) {
  call({"Files.read_bytes",
        kWaits,
        {"sandbox", {"path", ValueForm::path}},
        "Returns a file's content. For a file over 1 GiB, use `download`."},
       &read_bytes);
  call({"Files.write",
        kWaits,
        {"sandbox", {"path", ValueForm::path}, "content", "options"},
        "Replaces a file in one step. Text is written as UTF-8."},
       &write_bytes);
  call({"Files.list",
        kWaits,
        {"sandbox", {"path", ValueForm::path, R"(".")"}},
        "Lists a directory, sorted by name."},
       kThrough<&Sandbox::files, &Files::list>);
  call({"Files.stat",
        kWaits,
        {"sandbox", {"path", ValueForm::path}},
        "Describes a path. A symlink is not followed, unless the path ends with `/`."},
       kThrough<&Sandbox::files, &Files::stat>);
  call({"Files.exists",
        kWaits,
        {"sandbox", {"path", ValueForm::path}},
        "Returns whether a path exists. A symlink that leads nowhere does."},
       kThrough<&Sandbox::files, &Files::exists>);
  call({"Files.mkdir",
        kWaits,
        {"sandbox", {"path", ValueForm::path}},
        "Creates a directory. It succeeds if the directory is already there."},
       kThrough<&Sandbox::files, &Files::mkdir>);
  call({"Files.move",
        kWaits,
        {"sandbox", {"source", ValueForm::path}, {"target", ValueForm::path}},
        "Renames a path, and replaces a file or an empty directory at `target`."},
       kThrough<&Sandbox::files, &Files::move>);
  call({"Files.remove",
        kWaits,
        {"sandbox", {"path", ValueForm::path}, "options"},
        "Removes a path. It succeeds if the path is already gone."},
       kThrough<&Sandbox::files, &Files::remove>);
  call({"Files.upload",
        kWaits | kHost,
        {"sandbox", "source", {"target", ValueForm::path}},
        "Makes `target` a copy of a file or tree of the host, merging directories."},
       kThrough<&Sandbox::files, &Files::upload>);
  call({"Files.download",
        kWaits | kHost,
        {"sandbox", {"source", ValueForm::path}, "target"},
        "Copies a file or tree to the host. It writes through no symlink at or below `target`."},
       kThrough<&Sandbox::files, &Files::download>);
  call({"Files.watch",
        kWaits,
        {"sandbox", {"path", ValueForm::path, R"(".")"}, "options"},
        "Reports the changes in a directory from now on."},
       kThrough<&Sandbox::files, &Files::watch>);
  call({"Watch.read", kWaits | kExclusive, {"self", "options"}, "Waits for at least one change."},
       &Watch::read);
}

template <class Visit>
void describe_process_calls(Visit& call) {
  call({"Processes.start",
        kWaits,
        {"sandbox", "command", "options"},
        "Starts a command in the background."},
       kThrough<&Sandbox::processes, &Processes::start>);
  call({"Processes.attach",
        kWaits,
        {"sandbox", "process"},
        "Attaches to a process that any client started, by its id."},
       kThrough<&Sandbox::processes, &Processes::attach>);
  call({"Processes.list",
        kWaits,
        {"sandbox"},
        "Lists the running processes and the latest that have exited, oldest first."},
       kThrough<&Sandbox::processes, &Processes::list>);
  call({"Process.id", kProperty, {"self"}, "The id by which any client can attach to the process."},
       &Process::id);
  call({"Process.failed_to_start",
        kProperty,
        {"self"},
        "Whether `start` found that the program is missing or cannot be run. `wait` then returns "
        "at once, with 127 or 126 and the reason on stderr."},
       &Process::failed_to_start);
  call({"Process.write",
        kWaits,
        {"self", "data"},
        "Writes to the process's stdin, which needs `open_stdin` or a terminal."},
       &write_stdin);
  call({"Process.close_stdin",
        kWaits,
        {"self"},
        "Closes stdin, so that the process reads the end of its input."},
       &Process::close_stdin);
  call({"Process.resize", kWaits, {"self", "size"}, "Changes the size of the process's terminal."},
       &Process::resize);
  call({"Process.signal",
        kWaits,
        {"self", "number"},
        "Signals the process group, as a terminal does."},
       &Process::signal);
  call({"Process.kill",
        kWaits,
        {"self"},
        "Kills the process and all that it started, and returns when they are gone."},
       &Process::kill);
  call({"Process.logs",
        kWaits,
        {"self"},
        "Returns the output that is kept so far. It does not wait, and does not affect `read`."},
       &Process::logs);
  call({"Process.read",
        kWaits | kExclusive,
        {"self", "options"},
        "Waits for the next piece of output. It returns nothing after the exit."},
       &Process::read);
  call({"Process.unread",
        kInternal | kExclusive,
        {"self", "output"},
        "Puts back the latest output, for a caller that was cancelled meanwhile."},
       &Process::unread);
  call({"Process.wait",
        kWaits | kExclusive,
        {"self", "options"},
        "Waits for the exit. The result has the output that `read` did not take. After a timeout, "
        "a later `wait` loses nothing."},
       &Process::wait);
}

}  // namespace sandfork::description
