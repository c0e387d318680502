// Gives installers their tools: the sandbox that they install into, and programs on the host.
#pragma once

#include <filesystem>
#include <stop_token>
#include <string>
#include <vector>

#include <sandfork/sandbox.hpp>

namespace sandfork::agents {

/// Returns the folder in a sandbox that holds all of an agent's own files.
std::string folder_of(const std::string& agent);
/// Return the subfolder that is cached apart from the extensions, and its `bin` folder.
std::string program_folder_of(const std::string& agent);
std::string bin_folder_of(const std::string& agent);

/// A sandbox that an agent is being installed in.
class InstallTarget {
 public:
  InstallTarget(const Sandbox& sandbox, std::string agent, const TaskOptions& options);

  const Sandbox& sandbox() const { return *sandbox_; }
  const TaskOptions& options() const { return *options_; }
  const std::string& agent() const { return agent_; }
  const std::string& home() const { return home_; }
  /// Returns `x86_64` or `aarch64`. Fails on any other, for which the agents have no build.
  const std::string& machine() const;
  bool has_musl() const { return has_musl_; }

  void tell(const std::string& text) const;
  /// Runs a command and returns its stdout. A failure's message starts with "cannot WHAT".
  std::string run(const std::string& what, const Command& command, const Env& env = {}) const;

  /// Uploads a file or folder, except a `.git` at its top, which may hold credentials.
  void upload(const std::filesystem::path& from, const std::string& to) const;

  /// Frees a path for an extension. What was there is set aside until `undo_claims`.
  void claim(const std::string& path);
  /// `put_file` and `put_folder` claim the path before they write to it.
  void put_file(const std::string& path, const std::string& content);
  void put_folder(const std::string& path, const std::filesystem::path& from);
  /// Undoes an earlier installation's claims. It backs up what it removes, in case of edits.
  void undo_claims();

 private:
  const Sandbox* sandbox_;
  std::string agent_;
  const TaskOptions* options_;
  std::string home_;
  std::string machine_;
  bool has_musl_ = false;
  std::vector<std::string> claimed_;
};

struct HostRun {
  int status = 0;
  std::string out{};
  /// The last lines of the program's stderr, joined into one.
  std::string stderr_tail{};
};

/// Runs a program from the host's `PATH` with no terminal, adding `env` to our own variables.
HostRun run_on_host(std::vector<std::string> argv, const Env& env, const std::stop_token& stop);

}  // namespace sandfork::agents
