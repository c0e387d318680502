// The index that maps a session's name to its sandbox. Each project has its own sessions, so one
// name can have several sandboxes. docs/internals/store.md has the format.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <sandfork/driver.hpp>

#include "base/sys/lock.hpp"

namespace sandfork {

struct SessionEntry {
  std::string provider{};
  /// The project's id. It is empty for a session that has no project.
  std::string project{};
  /// The folder in which the session was last opened.
  std::string folder{};
  /// The name or the id by which the provider knows its sandbox. That sandbox may be gone.
  std::string sandbox{};
  /// For a session that has no project: a digest of the settings that it was last opened with.
  std::string settings{};

  bool operator==(const SessionEntry&) const = default;
};

/// The sessions of one name, at all providers.
class SessionIndex {
 public:
  /// `name` is a valid name for a sandbox.
  SessionIndex(const std::filesystem::path& home, const std::string& name);

  std::vector<SessionEntry> entries() const;
  /// Takes the lock that is held while a session is created or adopted, and while an entry is
  /// written or removed.
  Lock lock() const;
  /// Replaces the entry that has the same provider and project.
  void write(const SessionEntry& entry) const;
  void remove(const SessionEntry& entry) const;

  /// Removes a provider's entries whose sandboxes are gone, under all names.
  static void sweep(ProviderDriver& provider);

 private:
  std::filesystem::path folder_;
};

/// Returns the id of the sandbox that a provider knows by this name or id, if it has one.
std::optional<std::string> id_of_sandbox(ProviderDriver& provider, const std::string& sandbox);

struct NameLookup {
  /// The provider at which the name may be a sandbox's own.
  ProviderDriver* provider = nullptr;
  /// Gives the provider of an entry. If that is null, the entry does not count.
  std::function<ProviderDriver*(const std::string& name)> provider_named{};
  /// The id of the current project, which is empty outside any.
  std::string project{};
};

/// Returns the id of the sandbox that a name means: the current project's session, or else a
/// sandbox that belongs to no project, or else, outside a project, the only session of that name.
/// Where no session has the name, it is returned as it is. Fails with `not_found` if only other
/// projects have such a session, and with `invalid_input` if it could mean several.
std::string resolve_sandbox_name(const std::string& name, const NameLookup& lookup);
/// Resolves a name at one provider and outside any project.
std::string resolve_sandbox_name(const std::string& name, ProviderDriver& provider);

/// Fails with `conflict` if a session has this name, so that a new sandbox cannot hide it.
void require_no_session_named(const std::string& name, ProviderDriver& provider);

/// Replaces the internal name of a session's sandbox, which is unique to its project, with the
/// session's name.
SandboxInfo with_session_name(SandboxInfo info);

}  // namespace sandfork
