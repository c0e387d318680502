// What this machine remembers about a provider's templates. Losing it costs time, and nothing else.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include <sandfork/provider.hpp>

#include "base/sys/files.hpp"
#include "base/sys/lock.hpp"

namespace sandfork::environments {

/// Templates, and the states in which steps failed, are snapshots that are named after their key.
std::string template_name(const std::string& key);
std::string failure_name(const std::string& key);
bool is_cached_snapshot(std::string_view name);
/// The name of a project's Dockerfile once it is built.
std::string built_image_name(const std::string& key);
bool is_built_image(std::string_view name);

/// Tries until it has the lock, and says `text` if that takes a while.
Lock await(const std::function<std::optional<Lock>()>& attempt, const std::string& text,
           const TaskOptions& options);
/// Whether it was last used too long ago to be kept.
bool is_stale(const Stat& status);

class Cache {
 public:
  explicit Cache(const Provider& provider);

  /// For as long as it is held, nothing is collected.
  Lock begin_use(const TaskOptions& options) const;
  /// Returns nothing while the cache is in use.
  std::optional<Lock> begin_collection() const;
  /// One process at a time makes what a key stands for.
  Lock await_turn(const std::string& key, const TaskOptions& options) const;

  /// Notes the names of the snapshots and images that an environment needs, in place of what it
  /// needed before for that purpose. Both may be empty.
  void note_needs(const std::string& project, const std::string& purpose,
                  const std::vector<std::string>& names) const;
  /// All that is still needed. Forgets the rest.
  std::set<std::string> sweep() const;

  /// For a value that holds for as long as `signature` does.
  std::optional<std::string> recall(const std::string& subject, const std::string& signature) const;
  void remember(const std::string& subject, const std::string& signature,
                const std::string& value) const;

 private:
  void write(const std::string& name, const std::string& content) const;

  Fd folder_;
};

}  // namespace sandfork::environments
