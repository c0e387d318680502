// Installs plugins for claude-code and codex. Their marketplaces are fetched on the host, and the
// agent's own commands then install from a copy.
#include <map>

#include "agents/install/extensions.hpp"
#include "agents/install/repository.hpp"
#include "api/values/validate.hpp"
#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "base/text/strings.hpp"
#include "environments/cache.hpp"

namespace sandfork::agents {
namespace {

using Marketplace = NativePlugin::Marketplace;

struct MarketplaceCopy {
  Marketplace wanted{};
  fs::path folder{};
  /// A repository has a `commit`, and a local folder has a `digest`.
  std::string commit{};
  std::string digest{};
  Json catalog{};
};

bool is_a_folder(const Marketplace& marketplace) {
  return marketplace.source.starts_with('.') && marketplace.ref.empty();
}

Json read_first(const fs::path& top, const fs::path& folder,
                const std::vector<std::string>& names) {
  constexpr std::size_t kLongest = std::size_t{16} << 20U;
  const Fd root = open_dir(AT_FDCWD, top);
  for (const std::string& name : names) {
    const std::string path = folder / name;
    if (stat_at(root.get(), path))
      return Json::parse(
          read_all(open_regular(root.get(), path, RESOLVE_BENEATH).get(), kLongest, path));
  }
  return {};
}

MarketplaceCopy fetch_marketplace(const Marketplace& wanted, const fs::path& project,
                                  const MarketplaceRules& rules, const Provider& provider,
                                  const TaskOptions& options) {
  MarketplaceCopy copy{wanted};
  if (is_a_folder(wanted)) {
    copy.folder = fs::canonical(project / wanted.source);
    copy.digest = environments::tree_digest(copy.folder, environments::Cache(provider), options);
  } else {
    Checkout checkout = check_out({wanted.source, wanted.ref, wanted.sparse, project},
                                  environments::Downloads(provider), options);
    copy.folder = std::move(checkout.folder);
    copy.commit = std::move(checkout.commit);
  }
  copy.catalog = read_first(copy.folder, ".", rules.catalogs);
  const std::string subject = "the marketplace at " + quote(public_url(wanted.source));
  if (!copy.catalog.is_object())
    fail_input(subject + " has no valid " + rules.catalogs[0] +
               (wanted.sparse.empty() ? "" : " within `sparse`"));
  if (copy.catalog["name"] != wanted.name)
    fail_input(subject + " is named " + quote(copy.catalog["name"].text()) + ", not " +
               quote(wanted.name));
  return copy;
}

/// Returns a plugin's version, or "" if it has none or is hosted outside the marketplace.
std::string find_version(const MarketplaceCopy& copy, const std::string& name,
                         const MarketplaceRules& rules) {
  std::vector<std::string> others;
  for (const Json& entry : copy.catalog["plugins"].items()) {
    others.push_back(printable(entry["name"].text()));
    if (entry["name"] != name) continue;
    const Json source = entry["source"];
    const std::string path = source["source"] == "local" ? source["path"].text() : source.text();
    if (path.empty()) return entry["version"].text();
    if (!copy.wanted.sparse.empty() && !fs::exists(copy.folder / path))
      fail_input("`sparse` leaves out " + quote(path) + ", which is the plugin " + quote(name));
    const Json version = read_first(copy.folder, path, rules.manifests)["version"];
    return (version.is_text() ? version : entry["version"]).text();
  }
  fail_input("the marketplace " + quote(copy.wanted.name) + " has no plugin " + quote(name) +
             ", only " + join(others, ", "));
}

/// Returns each marketplace once, with the sparse paths of all its plugins.
std::map<std::string, Marketplace> marketplaces_of(const std::vector<NativePlugin>& plugins) {
  std::map<std::string, Marketplace> all;
  for (const auto& [wanted, name] : plugins) {
    const auto [entry, is_new] = all.try_emplace(wanted.name, wanted);
    Marketplace& known = entry->second;
    if (known.source != wanted.source || known.ref != wanted.ref)
      fail_input("the marketplace " + quote(wanted.name) +
                 " is given with two sources or refs; make them agree");
    if (wanted.sparse.empty()) known.sparse.clear();
    if (!is_new && !known.sparse.empty())
      known.sparse.insert(known.sparse.end(), wanted.sparse.begin(), wanted.sparse.end());
  }
  return all;
}

}  // namespace

void validate_plugin(const NativePlugin& plugin, const fs::path& project) {
  const Marketplace& marketplace = plugin.marketplace;
  validate_name("plugin", plugin.name);
  validate_name("marketplace", marketplace.name);
  validate({marketplace.source, marketplace.ref, marketplace.sparse});
  if (!is_a_folder(marketplace)) return;
  if (!fs::is_directory(project / marketplace.source))
    fail_input("the project has no folder " + quote(marketplace.source));
  if (!marketplace.sparse.empty())
    fail_input("`sparse` is for a repository; a folder of the project needs a `ref` for it");
}

InstallPart plan_plugins(InstallPlan& plan, const std::vector<NativePlugin>& plugins,
                         const fs::path& project, const MarketplaceRules& rules,
                         const Provider& provider, const TaskOptions& options) {
  std::map<std::string, MarketplaceCopy> copies;
  for (const auto& [name, wanted] : marketplaces_of(plugins))
    copies[name] = fetch_marketplace(wanted, project, rules, provider, options);
  std::vector<Json> described;
  std::vector<Json> key;
  for (const NativePlugin& plugin : plugins) {
    const MarketplaceCopy& copy = copies.at(plugin.marketplace.name);
    const Marketplace& wanted = copy.wanted;
    const Json marketplace =
        Json::object({{"name", wanted.name},
                      {"source", public_url(wanted.source)},
                      {"ref", or_null(wanted.ref)},
                      {"commit", or_null(copy.commit)},
                      {"sparse", wanted.sparse.empty() ? Json() : wanted.sparse}});
    described.push_back(
        Json::object({{"agent", rules.agent},
                      {"marketplace", marketplace.compact()},
                      {"name", plugin.name},
                      {"resolved_version", or_null(find_version(copy, plugin.name, rules))}})
            .compact());
    key.push_back(Json::array({id_of(plugin), copy.commit, copy.digest, wanted.sparse}));
  }
  plan.manifest.emplace_back("native_plugins", described);

  return {Json(key).dump(), [copies, plugins, rules](InstallTarget& target) {
            for (const auto& [name, copy] : copies) {
              const std::string folder = folder_of(rules.agent) + "/marketplaces/" + name;
              target.put_folder(folder, copy.folder);
              target.run("add the marketplace " + quote(name),
                         {rules.program, "plugin", "marketplace", "add", folder}, rules.env);
            }
            for (const NativePlugin& plugin : plugins) {
              target.tell("Installing the plugin " + id_of(plugin));
              target.run("install the plugin " + quote(id_of(plugin)),
                         {rules.program, "plugin", rules.install_verb, id_of(plugin)}, rules.env);
            }
          }};
}

}  // namespace sandfork::agents
