#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include <sandfork/sandbox.hpp>

namespace sandfork::agents {

/// Where all of an agent's own files are in a sandbox.
std::string folder_of(const std::string& agent);
/// In there: what is cached apart from the extensions, and its programs.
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
  /// `x86_64` or `aarch64`. Fails on any other, for which the agents have no program.
  const std::string& machine() const;
  bool has_musl() const { return has_musl_; }

  void tell(const std::string& text) const;
  /// Returns its stdout. `what` follows "cannot" if it fails.
  std::string run(const std::string& what, const Command& command, const Env& env = {}) const;

  /// As `Files::upload`, but without a `.git` at the top, which may hold a login.
  void upload(const std::filesystem::path& from, const std::string& to) const;

  /// Frees a path for an extension. What was there is set aside until `withdraw`.
  void claim(const std::string& path);
  /// These two claim it first.
  void put_file(const std::string& path, const std::string& content);
  void put_folder(const std::string& path, const std::filesystem::path& from);
  /// Undoes the claims of an earlier installation. What it takes away is kept, in case it was
  /// edited.
  void withdraw();

 private:
  const Sandbox* sandbox_;
  std::string agent_;
  const TaskOptions* options_;
  std::string home_;
  std::string machine_;
  bool has_musl_ = false;
  std::vector<std::string> claimed_;
};

}  // namespace sandfork::agents
