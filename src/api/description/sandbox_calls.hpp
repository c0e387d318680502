// Describes the calls on sandboxes, providers and environments.
#pragma once

#include "api/description/adapters.hpp"
#include "api/description/sandbox_options.hpp"

namespace sandfork::description {

template <class Visit>
void describe_provider_calls(const CallList<Visit>& call) {
  call("Provider.new", &make_provider, kInternal | kHost, {"name", "options"},
       "Returns the provider of that name, without contacting it.");
  call("Provider.name", &Provider::name, kProperty, {"self"},
       "The provider's name, such as `local`.");
  call("Provider.capabilities", &capability_modes, kWaits, {"self"},
       "Returns what the provider can do, and in which mode. Anything else is unsupported.");
  call("Provider.diagnose", &Provider::diagnose, kWaits, {"self"},
       "Checks what the provider needs from this machine, as `sandfork doctor` does.");
  call("Provider.connect", &Provider::connect, kWaits, {"self", "sandbox"},
       "Returns a sandbox that exists. It is detached, so it stays when the result is dropped.");
  call("Provider.list_sandboxes", &list_sandboxes, kWaits,
       {"self", {"labels", ValueForm::plain, "null"}},
       "Lists the sandboxes that have all of these labels.");
  call("Provider.destroy", &Provider::destroy, kWaits, {"self", "sandbox"},
       "Removes a sandbox's processes and files.");
  call("Provider.list_snapshots", &Provider::list_snapshots, kWaits, {"self"},
       "Lists the snapshots of all sandboxes, past and present.");
  call("Provider.find_snapshot", &Provider::find_snapshot, kWaits, {"self", "snapshot"},
       "Looks up a snapshot by its id or name.");
  call("Provider.delete_snapshot", &Provider::delete_snapshot, kWaits, {"self", "snapshot"},
       "Deletes a snapshot. Sandboxes that were created from it keep their files.");
  call("Provider.diff", &Provider::diff, kWaits, {"self", "snapshot", "options"},
       "Returns what changed up to a snapshot.");
  call("Provider.export_snapshot", &Provider::export_snapshot, kWaits | kHost,
       {"self", "snapshot", "file", "options"},
       "Writes a snapshot's files and settings to one file.");
  call("Provider.import_snapshot", &Provider::import_snapshot, kWaits | kHost,
       {"self", "file", "options"},
       "Reads an exported snapshot. Its secrets, host ports and `allow` entries are left out.");
  call("Provider.pull_image", &Provider::pull_image, kWaits | kHost,
       {"self", "reference", "options"},
       "Pulls an image from its registry, with the user's logins.");
  call("Provider.push_image", &Provider::push_image, kWaits | kHost,
       {"self", "image", "reference", "options", {"with_env", ValueForm::plain, "false"}},
       "Pushes an image, or a snapshot by its id, and returns the reference with its digest. The "
       "values that were given as `env` are left out, unless `with_env` is set.");
  call("Provider.build_image", &Provider::build_image, kWaits | kHost,
       {"self", "context", "name", "options"},
       "Builds an image from the `Dockerfile` in the folder `context`.");
  call("Provider.tag_image", &Provider::tag_image, kWaits, {"self", "image", "name"},
       "Gives an image one more name.");
  call("Provider.import_image", &Provider::import_image, kWaits | kHost,
       {"self", "archive", "name", "options"},
       "Imports an OCI archive, a `docker save` file or a root filesystem tar.");
  call("Provider.list_images", &Provider::list_images, kWaits, {"self"},
       "Lists the images, with one entry for each name.");
  call("Provider.delete_image", &Provider::delete_image, kWaits, {"self", "image"},
       "Deletes an image. Sandboxes and snapshots keep their files.");
  call("Provider.disk_usage", &Provider::disk_usage, kWaits, {"self", "options"},
       "Returns the space that the store takes, as `sandfork df` does.");
  call("Provider.check", &Provider::check, kWaits, {"self", "options"},
       "Returns what in the store is damaged, or may be. It changes nothing.");
  call("Provider.collect_garbage", &Provider::collect_garbage, kWaits, {"self", "options"},
       "Removes what crashes left behind, and returns what that was. It is safe at any time.");
  call(
      "Provider.start_ahead", &Provider::start_ahead, kWaits | kHost, {"self", "count"},
      "From the next creation on, keeps up to 64 local sandboxes started ahead, so that later ones "
      "with the same limits are created sooner. 0 ends them.");
}

template <class Visit>
void describe_environment_calls(const CallList<Visit>& call) {
  call("Environment.new", &environment, kWaits | kHost | kInternal, {"options"},
       "Checks the options, and returns an environment with them.", {"ttl"});
  call("Environment.from_project", &environment_of_project, kWaits | kHost, {"project", "options"},
       "Returns the environment that a project's `sandfork.toml` describes.");
  call(
      "Environment.provider", +[](const Environment& of) { return of.options().provider; },
      kProperty, {"self"}, "The provider on which its sandboxes run.");
  call("Environment.prepare", &Environment::prepare, kWaits | kHost, {"self", "options"},
       "Runs the steps that are not cached, and returns the template.");
  call("Environment.create_sandbox", &Environment::create_sandbox, kWaits | kHost,
       {"self", "options"}, "Creates a sandbox that is a copy of the template.",
       {"provider", "image", "pull_policy", "from_snapshot", "trust_host_ca", "rename_assist"});
  call("Environment.open_session", &Environment::open, kWaits | kHost,
       {"self", "session", "options"},
       "Returns the sandbox of a named session, and creates or starts it if need be.");
  call("Environment.find_session", &Environment::find, kWaits, {"self", "session"},
       "Returns a session's sandbox, without starting it.");
  call("Environment.destroy_session", &Environment::destroy, kWaits, {"self", "session"},
       "Removes a session, and returns whether there was one.");
}

template <class Visit>
void describe_sandbox_calls(const CallList<Visit>& call) {
  call("create_sandbox", &create_sandbox, kWaits | kHost, {"options"},
       "Returns a sandbox that is ready for commands. One that is made `from_snapshot` inherits "
       "the settings that are not given here. A size is in bytes, or a text such as `512M`.");
  call("Sandbox.id", &Sandbox::id, kProperty, {"self"}, "The sandbox's id.");
  call("Sandbox.cwd", &Sandbox::cwd, kProperty, {"self"},
       "The folder in which its commands start.");
  call("Sandbox.provider", &Sandbox::provider, kProperty, {"self"},
       "The provider on which it runs.");
  call("Sandbox.run", &Sandbox::run, kWaits, {"self", "command", "options"},
       "Runs a command, and waits for its exit.");
  call("Sandbox.snapshot", &Sandbox::snapshot, kWaits, {"self", "options"},
       "Saves the sandbox's files as they are at one instant.");
  call("Sandbox.fork_many", &Sandbox::fork, kWaits, {"self", "options"},
       "Makes several forks of one instant. Either all of them are made, or none.");
  call("Sandbox.rollback", &Sandbox::rollback, kWaits, {"self", "snapshot"},
       "Kills the processes, and replaces the files with those of any snapshot.");
  call("Sandbox.diff", &Sandbox::diff, kWaits, {"self", "options"},
       "Returns what has changed in the sandbox's files.");
  call("Sandbox.info", &Sandbox::info, kWaits, {"self"},
       "Returns the sandbox's status, and what it was created with.");
  call("Sandbox.usage", &Sandbox::usage, kWaits, {"self"},
       "Returns its use of CPU, memory, processes and disk.");
  call("Sandbox.pause", &Sandbox::pause, kWaits, {"self"},
       "Freezes every process. New commands and file calls are refused until `resume`.");
  call("Sandbox.resume", &Sandbox::resume, kWaits, {"self"},
       "Lets the processes of a paused sandbox carry on.");
  call("Sandbox.stop", &Sandbox::stop, kWaits, {"self"}, "Ends the processes and keeps the files.");
  call("Sandbox.start", &Sandbox::start, kWaits, {"self"}, "Starts a stopped sandbox again.");
  call("Sandbox.destroy", &Sandbox::destroy, kWaits, {"self"},
       "Removes the processes and the files, also of a detached sandbox. It can be repeated.");
  call("Sandbox.leave", &destroy_if_owned, kWaits | kInternal, {"self"},
       "Destroys the sandbox unless it is detached or belongs to another process.");
}

template <class Visit>
void describe_network_calls(const CallList<Visit>& call) {
  call("Network.set_policy", kThrough<&Sandbox::network, &Network::set_policy>, kWaits | kHost,
       {"sandbox", "policy"},
       "Replaces the policy, or adds to it if `policy` has only `deny`. The connections that the "
       "new policy forbids are reset.");
  call("Network.add_host_port", kThrough<&Sandbox::network, &Network::add_host_port>,
       kWaits | kHost, {"sandbox", "port"},
       "Makes a TCP port of the host's loopback appear on the sandbox's. `HOST:INSIDE` gives the "
       "port another number inside. It replaces any host port that has the same number inside.");
  call("Network.remove_host_port", kThrough<&Sandbox::network, &Network::remove_host_port>, kWaits,
       {"sandbox", "inside"},
       "Removes the host port that has this number inside, and resets its connections.");
  call("Network.status", kThrough<&Sandbox::network, &Network::status>, kWaits, {"sandbox"},
       "Returns the connections that were refused, and the ports that are exposed.");
  call("Ports.expose", kThrough<&Sandbox::ports, &Ports::expose>, kWaits | kHost,
       {"sandbox", "port", "options"},
       "Makes a TCP port of the sandbox's loopback reachable, under any policy. A URL on this "
       "machine works again after a restart, and no snapshot or fork inherits it.");
  call("Ports.close", kThrough<&Sandbox::ports, &Ports::close>, kWaits, {"sandbox", "port"},
       "Undoes `expose`, and resets the port's connections.");
}

template <class Visit>
void describe_file_calls(const CallList<Visit>& call) {
  call("Files.read_bytes", &read_bytes, kWaits, {"sandbox", {"path", ValueForm::path}},
       "Returns a file's content. For a file over 1 GiB, use `download`.");
  call("Files.write", &write_bytes, kWaits,
       {"sandbox", {"path", ValueForm::path}, "content", "options"},
       "Replaces a file in one step. Text is written as UTF-8.");
  call("Files.list", kThrough<&Sandbox::files, &Files::list>, kWaits,
       {"sandbox", {"path", ValueForm::path, R"(".")"}}, "Lists a directory, sorted by name.");
  call("Files.stat", kThrough<&Sandbox::files, &Files::stat>, kWaits,
       {"sandbox", {"path", ValueForm::path}},
       "Describes a path. A symlink is not followed, unless the path ends with `/`.");
  call("Files.exists", kThrough<&Sandbox::files, &Files::exists>, kWaits,
       {"sandbox", {"path", ValueForm::path}},
       "Returns whether a path exists. A symlink that leads nowhere does.");
  call("Files.mkdir", kThrough<&Sandbox::files, &Files::mkdir>, kWaits,
       {"sandbox", {"path", ValueForm::path}},
       "Creates a directory. It succeeds if the directory is already there.");
  call("Files.move", kThrough<&Sandbox::files, &Files::move>, kWaits,
       {"sandbox", {"source", ValueForm::path}, {"target", ValueForm::path}},
       "Renames a path, and replaces a file or an empty directory at `target`.");
  call("Files.remove", kThrough<&Sandbox::files, &Files::remove>, kWaits,
       {"sandbox", {"path", ValueForm::path}, "options"},
       "Removes a path. It succeeds if the path is already gone.");
  call("Files.upload", kThrough<&Sandbox::files, &Files::upload>, kWaits | kHost,
       {"sandbox", "source", {"target", ValueForm::path}},
       "Makes `target` a copy of a file or tree of the host, merging directories.");
  call("Files.download", kThrough<&Sandbox::files, &Files::download>, kWaits | kHost,
       {"sandbox", {"source", ValueForm::path}, "target"},
       "Copies a file or tree to the host. It writes through no symlink at or below `target`.");
  call("Files.watch", kThrough<&Sandbox::files, &Files::watch>, kWaits,
       {"sandbox", {"path", ValueForm::path, R"(".")"}, "options"},
       "Reports the changes in a directory from now on.");
  call("Watch.read", &Watch::read, kWaits | kExclusive, {"self", "options"},
       "Waits for at least one change.");
}

template <class Visit>
void describe_process_calls(const CallList<Visit>& call) {
  call("Processes.start", kThrough<&Sandbox::processes, &Processes::start>, kWaits,
       {"sandbox", "command", "options"}, "Starts a command in the background.");
  call("Processes.attach", kThrough<&Sandbox::processes, &Processes::attach>, kWaits,
       {"sandbox", "process"}, "Attaches to a process that any client started, by its id.");
  call("Processes.list", kThrough<&Sandbox::processes, &Processes::list>, kWaits, {"sandbox"},
       "Lists the running processes and the latest that have exited, oldest first.");
  call("Process.id", &Process::id, kProperty, {"self"},
       "The id by which any client can attach to the process.");
  call("Process.failed_to_start", &Process::failed_to_start, kProperty, {"self"},
       "Whether `start` found that the program is missing or cannot be run. `wait` then returns "
       "at once, with 127 or 126 and the reason on stderr.");
  call("Process.write", &write_stdin, kWaits, {"self", "data"},
       "Writes to the process's stdin, which needs `open_stdin` or a terminal.");
  call("Process.close_stdin", &Process::close_stdin, kWaits, {"self"},
       "Closes stdin, so that the process reads the end of its input.");
  call("Process.resize", &Process::resize, kWaits, {"self", "size"},
       "Changes the size of the process's terminal.");
  call("Process.signal", &Process::signal, kWaits, {"self", "number"},
       "Signals the process group, as a terminal does.");
  call("Process.kill", &Process::kill, kWaits, {"self"},
       "Kills the process and all that it started, and returns when they are gone.");
  call("Process.logs", &Process::logs, kWaits, {"self"},
       "Returns the output that is kept so far. It does not wait, and does not affect `read`.");
  call("Process.read", &Process::read, kWaits | kExclusive, {"self", "options"},
       "Waits for the next piece of output. It returns nothing after the exit.");
  call("Process.unread", &Process::unread, kInternal | kExclusive, {"self", "output"},
       "Puts back the latest output, for a caller that was cancelled meanwhile.");
  call("Process.wait", &Process::wait, kWaits | kExclusive, {"self", "options"},
       "Waits for the exit. The result has the output that `read` did not take. After a timeout, "
       "a later `wait` loses nothing.");
}

}  // namespace sandfork::description
