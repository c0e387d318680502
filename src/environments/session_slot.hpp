// Finding the sandbox of an environment's session, and never that of another project.
#pragma once

#include <optional>
#include <string>

#include <sandfork/environment.hpp>

#include "api/session_index.hpp"

namespace sandfork::environments {

void validate_session(const std::string& session);

/// The place of one session in one project, whether or not it has a sandbox yet.
class SessionSlot {
 public:
  /// `project` is the id of the environment's project, or empty.
  SessionSlot(const EnvironmentOptions& environment, const std::string& session,
              const std::string& project);

  /// The name for a new sandbox. It is unique to the project and the session.
  const std::string& sandbox_name() const { return own_.sandbox; }

  /// Also finds a session of format 1, which records no project, if it has the policy, the
  /// variables and the secrets of `wanted`. Fails if the name is taken by a sandbox that is not a
  /// session.
  std::optional<Sandbox> find(const CreateOptions& wanted) const;
  /// The same, but adopts such a session, and notes where this one was opened.
  std::optional<Sandbox> take(const CreateOptions& wanted) const;
  /// Fails with `conflict` if the session exists already. `make` gives the sandbox `sandbox_name`.
  Sandbox create(const CreateOptions& wanted, const std::function<Sandbox()>& make) const;
  /// Takes a session of the same name from whichever project has it.
  void adopt(const Sandbox& sandbox) const;

 private:
  bool is_adopted(const Sandbox& sandbox) const;
  /// Tells of those that the user may have expected to get in place of a new one.
  void mention_earlier_sessions(const CreateOptions& wanted) const;
  std::optional<Sandbox> find_own() const;
  /// A session that was opened in this folder before the folder became a project.
  std::optional<Sandbox> find_from_before_the_project() const;
  /// A session of format 1 that no project has adopted.
  std::optional<Sandbox> find_unowned() const;
  std::optional<SessionEntry> entry() const;
  void require_same_program(const SessionEntry& entry, const Sandbox& sandbox) const;

  const EnvironmentOptions* environment_;
  std::string session_;
  /// The key of the index, which is also the name that a session of format 1 has.
  std::string name_;
  SessionIndex index_;
  SessionEntry own_;
};

/// The folder of the project to which a sandbox belongs as a session. Empty if there is none.
std::string project_folder_of(const Provider& provider, const SandboxInfo& info);

}  // namespace sandfork::environments
