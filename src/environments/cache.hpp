// Keeps the host's caches, and collects what is unused: the index of a provider's templates, and
// the downloads on their way into sandboxes. Losing either only costs time.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <sandfork/provider.hpp>

#include "base/sys/files.hpp"
#include "base/sys/lock.hpp"

namespace sandfork::environments {

/// Templates, and the states that failed steps left, are snapshots named after their cache keys.
std::string template_name(const std::string& key);
std::string failure_name(const std::string& key);
bool is_cached_snapshot(std::string_view name);
/// The name of a project's Dockerfile once it is built.
std::string built_image_name(const std::string& key);
bool is_built_image(std::string_view name);

/// Whether a cache entry has gone unused for too long to be kept.
bool is_stale(const Stat& status);

class Cache {
 public:
  explicit Cache(const Provider& provider);

  /// Returns a shared lock that keeps `gc` from collecting anything.
  Lock begin_use(const TaskOptions& options) const;
  /// Returns the exclusive lock for `gc`, or nothing while the cache is in use.
  std::optional<Lock> begin_collection() const;
  /// Returns the lock that lets one process at a time build what a key stands for.
  Lock lock_key(const std::string& key, const TaskOptions& options) const;

  /// Records the snapshots and images that a project needs for a purpose, replacing the previous
  /// record. `project` and `purpose` may be empty.
  void note_needs(const std::string& project, const std::string& purpose,
                  const std::vector<std::string>& names) const;
  /// Deletes stale records, and returns the names that are still needed.
  std::set<std::string> sweep() const;

  /// `remember` stores a value, and `recall` returns it for as long as `signature` is unchanged.
  std::optional<std::string> recall(const std::string& subject, const std::string& signature) const;
  void remember(const std::string& subject, const std::string& signature,
                const std::string& value) const;
  /// Remembers a value that outlasts `gc` for as long as the template `owner` is needed. Until
  /// then, the snapshots with these ids are needed too.
  void keep(const std::string& subject, const std::string& owner,
            const std::vector<std::string>& snapshots, const std::string& value) const;
  std::optional<std::string> kept(const std::string& subject) const;

 private:
  /// A line of text, and a value of any bytes.
  struct Memo {
    std::string heading;
    std::string value;
  };

  /// Returns nothing if the file is missing, or if a power cut has damaged it.
  std::optional<Memo> read_memo(const std::string& name) const;
  void write_memo(const std::string& name, const std::string& heading,
                  const std::string& value) const;

  Fd folder_;
};

/// Caches the packages and git repositories that are fetched to the host.
class Downloads {
 public:
  using Make = std::function<void(const std::filesystem::path& path)>;

  /// A cache entry that is locked for as long as this object lives.
  struct Held {
    std::filesystem::path path;
    Lock lock;
  };

  explicit Downloads(const Provider& provider);

  /// Locks and returns the entry for `key`. If it is missing, `make` creates it at the path that it
  /// is given, and it then appears whole or not at all.
  Held hold(const std::string& key, const Make& make, const TaskOptions& options) const;
  /// Returns an entry that never changes, and so needs no lock.
  std::filesystem::path get(const std::string& key, const Make& make,
                            const TaskOptions& options) const {
    return hold(key, make, options).path;
  }

  /// Removes the entries that have gone unused.
  std::vector<Finding> sweep() const;

 private:
  std::filesystem::path path_;
  Fd folder_;
};

/// Hashes the names, types, modes, contents and link targets in a folder, but no times or owners.
/// Returns "" if it is missing. Only the files that have changed since the last call are read.
std::string tree_digest(const std::filesystem::path& folder, const Cache& cache,
                        const TaskOptions& options);

/// A step whose key is a folder's digest calls this after it has copied the folder. Otherwise an
/// edit in between would put the new files in the cache under the key of the old ones.
void require_same_tree(const std::filesystem::path& folder, const std::string& digest,
                       const Provider& provider);

}  // namespace sandfork::environments
