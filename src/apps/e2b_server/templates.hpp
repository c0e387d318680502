// E2B's templates and snapshots: names and tags for snapshots of ours.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include <sandfork/provider.hpp>

#include "apps/e2b_server/narrowing.hpp"
#include "apps/e2b_server/place.hpp"
#include "apps/e2b_server/records.hpp"
#include "apps/e2b_server/startup.hpp"

namespace sandfork::e2b_server {

inline constexpr const char* kBaseTemplate = "base";
inline constexpr const char* kDefaultTag = "default";

/// `NAME` or `NAME:TAG`.
struct TemplateRef {
  static TemplateRef parse(const std::string& text);
  /// The same for the same name. A new one for none.
  std::string id() const;

  std::string name{};
  /// May be empty.
  std::string tag{};
};

/// Takes `TAG` or `NAME:TAG`.
std::vector<std::string> parse_tags(const std::vector<std::string>& texts);

struct Version {
  static std::string new_build_id();

  std::string build{};
  std::string snapshot{};
  Startup startup{};
  Time created{};
  /// Its CPUs and memory, for listings. Sandboxes get them from the snapshot.
  Limits limits{};
  /// As in `Terms`, if it was made from a session.
  NetworkBound project_network{};
};

struct Template {
  std::string id{};
  std::string name{};
  /// For a snapshot, the sandbox that it was last taken of.
  std::string source{};
  Time created{};
  std::map<std::string, Version> tags{};
};

struct SnapshotTag {
  std::string template_id{};
  std::string name{};
  std::string source{};
  std::string tag{};
};

/// What a sandbox or a build starts from.
struct Origin {
  std::string template_id{};
  std::string alias{};
  /// One of these two.
  std::optional<std::string> image{};
  std::optional<SnapshotRef> snapshot{};
  Startup startup{};
  NetworkBound project_network{};
};

/// Safe to use from any thread. A snapshot is deleted with the last tag that names it.
class Templates {
 public:
  Templates(Provider provider, int state, const Log& log);

  /// Those that were built, not taken of a sandbox.
  std::vector<Template> built() const;
  /// The tags of the others, in the order of their creation. Returns nothing at the end.
  std::optional<SnapshotTag> next_snapshot(Place& place) const;
  bool has_name(const std::string& name) const;
  /// These take an id too where they take a name, and reject an unknown one with 404.
  Template get(const std::string& name) const;
  /// A template, `base`, or else a snapshot or an image of the store.
  Origin resolve(const std::string& reference) const;

  Template publish(const TemplateRef& as, const std::vector<std::string>& tags,
                   const Version& version, const std::string& source);
  Version assign_tags(const TemplateRef& target, const std::vector<std::string>& tags);
  void remove_tags(const std::string& name, const std::vector<std::string>& tags);
  void remove(const std::string& name);

 private:
  const Template* find(const std::string& name) const;
  const Template& require(const std::string& name) const;
  void replace(const Template& changed);
  void update_index(const Template& before, const Template& after);

  Provider provider_;
  Records records_;
  mutable std::mutex mutex_;
  std::map<std::string, Template> templates_;
  /// By the token of their `Place`.
  std::map<std::string, SnapshotTag> snapshots_;
};

}  // namespace sandfork::e2b_server
