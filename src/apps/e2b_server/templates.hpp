// E2B's templates and snapshots, which are names and tags that point to our snapshots.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include <sandfork/provider.hpp>
#include <sandfork/sandbox.hpp>

#include "apps/e2b_server/network_policy.hpp"
#include "apps/e2b_server/paging.hpp"
#include "apps/e2b_server/records.hpp"
#include "base/json/json.hpp"

namespace sandfork::e2b_server {

/// What an E2B sandbox gets from its template that a snapshot of files cannot hold.
struct Startup {
  static Startup from_json(const Json& json);
  Json to_json() const;

  /// Starts `command`, and waits for `ready` to succeed. E2B instead saves the running command.
  void run(const Sandbox& sandbox, const std::stop_token& stop) const;
  bool takes_time() const { return !command.empty() || !ready.empty(); }

  /// The working directory of commands. The default is the user's home.
  std::string workdir{};
  std::string command{};
  std::string ready{};
};

/// Wraps a script in a login shell, as E2B does.
inline Command in_login_shell(const std::string& script) {
  return {"/bin/bash", "-l", "-c", script};
}

inline constexpr const char* kBaseTemplate = "base";
inline constexpr const char* kDefaultTag = "default";

/// A reference to a template, written `NAME` or `NAME:TAG`.
struct TemplateRef {
  static TemplateRef parse(const std::string& text);
  /// Returns an id that is derived from the name, or a random one if there is no name.
  std::string id() const;

  std::string name{};
  /// The tag may be empty.
  std::string tag{};
};

/// Takes `TAG` or `NAME:TAG`.
std::vector<std::string> parse_tags(const std::vector<std::string>& texts);

struct TemplateVersion {
  static std::string new_build_id();

  std::string build{};
  std::string snapshot{};
  Startup startup{};
  Time created{};
  /// The CPUs and memory that listings show. Sandboxes get their limits from the snapshot.
  Limits limits{};
  /// The `SandboxSettings::project_network` of the session that this version derives from, if any.
  NetworkBound project_network{};
};

struct Template {
  std::string id{};
  std::string name{};
  /// The sandbox that a snapshot was last taken of. It is empty for a built template.
  std::string source{};
  Time created{};
  std::map<std::string, TemplateVersion> tags{};
};

struct SnapshotTag {
  std::string template_id{};
  std::string name{};
  std::string source{};
  std::string tag{};
};

/// What a sandbox or a build starts from.
struct TemplateOrigin {
  std::string template_id{};
  std::string alias{};
  /// Exactly one of `image` and `snapshot` is set.
  std::optional<std::string> image{};
  std::optional<SnapshotRef> snapshot{};
  Startup startup{};
  NetworkBound project_network{};
};

/// Any thread may use this class. A snapshot is deleted with the last tag that points to it.
class Templates {
 public:
  Templates(Provider provider, int state, const Log& log);

  /// Returns the templates that were built, as opposed to snapshots of sandboxes.
  std::vector<Template> built() const;
  /// Returns the next tag of a snapshot by creation time, or nothing at the end.
  std::optional<SnapshotTag> next_snapshot(PageCursor& cursor) const;
  bool has_name(const std::string& name) const;
  /// The methods below accept an id in place of a name, and reject an unknown one with 404.
  Template get(const std::string& name) const;
  /// Looks for a template, then for `base`, then for a snapshot or an image in the store.
  TemplateOrigin resolve(const std::string& reference) const;

  Template publish(const TemplateRef& as, const std::vector<std::string>& tags,
                   const TemplateVersion& version, const std::string& source);
  TemplateVersion assign_tags(const TemplateRef& target, const std::vector<std::string>& tags);
  void remove_tags(const std::string& name, const std::vector<std::string>& tags);
  void remove(const std::string& name);

 private:
  const Template* find(const std::string& name) const;
  const Template& require(const std::string& name) const;
  void replace(const Template& changed);
  void update_index(const Template& before, const Template& after);

  Provider provider_;
  RecordFolder records_;
  mutable std::mutex mutex_;
  std::map<std::string, Template> templates_;
  /// The tags of snapshots, by their `PageCursor` token.
  std::map<std::string, SnapshotTag> snapshots_;
};

}  // namespace sandfork::e2b_server
