// Opens and finds sessions. A session is a labelled sandbox whose name is derived from the
// session's name and its project's id.
#pragma once

#include <optional>
#include <string>

#include <sandfork/environment.hpp>

#include "api/session_index.hpp"

namespace sandfork::environments {

std::optional<Sandbox> find_session(const EnvironmentOptions& environment,
                                    const std::string& session);
/// Moves a session of that name to this environment, whatever its project and settings were.
void adopt_session(const EnvironmentOptions& environment, const std::string& session,
                   const std::string& sandbox);
Sandbox open_session(const EnvironmentOptions& environment, const std::string& session,
                     const OpenOptions& options);

void validate_session(const std::string& session);

/// One session's entry in one project, whether or not the session has a sandbox yet.
class SessionSlot {
 public:
  /// `project` is the id of the environment's project, or empty.
  SessionSlot(const EnvironmentOptions& environment, const std::string& session,
              const std::string& project);

  /// Returns the name for a new sandbox, which is unique to the project and the session.
  const std::string& sandbox_name() const { return own_.sandbox; }

  /// Finds the session. One of format 1, which records no project, matches if it has the policy,
  /// variables and secrets of `wanted`. Fails if a sandbox that is no session has the name.
  std::optional<Sandbox> find(const CreateOptions& wanted) const;
  /// Works like `find`, but adopts a format 1 session, and records where it was opened.
  std::optional<Sandbox> take(const CreateOptions& wanted) const;
  /// Fails with `conflict` if the session exists already. `make` gives the sandbox `sandbox_name`.
  Sandbox create(const CreateOptions& wanted, const std::function<Sandbox()>& make) const;
  /// Takes a session of the same name from whichever project has it.
  void adopt(const Sandbox& sandbox) const;

 private:
  bool is_adopted(const Sandbox& sandbox) const;
  /// Reports existing sessions that the user may have expected instead of a new one.
  void mention_earlier_sessions(const CreateOptions& wanted) const;
  std::optional<Sandbox> find_own() const;
  /// Finds a session that was opened in this folder before the folder became a project.
  std::optional<Sandbox> find_from_before_the_project() const;
  /// Finds a session of format 1 that no project has adopted.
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

/// Returns the folder of the project whose session this sandbox is, or "" if there is none.
std::string project_folder_of(const Provider& provider, const SandboxInfo& info);

}  // namespace sandfork::environments
