// The control API's routes for templates, their builds and tags, and snapshots.
#include <algorithm>

#include "apps/e2b_server/credentials.hpp"
#include "apps/e2b_server/envd.hpp"
#include "apps/e2b_server/http_error.hpp"
#include "apps/e2b_server/paging.hpp"
#include "apps/e2b_server/routes.hpp"
#include "apps/e2b_server/times.hpp"
#include "base/errors.hpp"
#include "base/hash/sha256.hpp"
#include "base/text/strings.hpp"

namespace sandfork::e2b_server {
namespace {

using Texts = std::vector<std::string>;

/// Returns the tags that a new version gets.
Texts tags_for(const TemplateRef& name, Texts more = {}) {
  if (!name.tag.empty()) more.push_back(name.tag);
  return more.empty() ? Texts{kDefaultTag} : more;
}

Json to_json(const SnapshotTag& each) {
  const Texts names = each.name.empty() ? Texts() : Texts{each.name + ":" + each.tag};
  return Json::object({{"snapshotID", each.template_id + ":" + each.tag}, {"names", names}});
}

void take_snapshot(const ControlRequest& call) {
  const Fields request = call.exchange->fields();
  if (request.flag("memory") == true) reject_unsupported("memory in snapshots, which hold files");
  const std::string given = request.text("name");
  const TemplateRef name = given.empty() ? TemplateRef() : TemplateRef::parse(given);
  const ServedPtr served = call.registry->get(call.parts[0]);
  const Sandbox sandbox = call.registry->sandbox_of(*served);
  const Limits limits = sandbox.info().limits;
  // The snapshot is synced, because publishing it may delete an older one.
  const Snapshot snapshot = sandbox.snapshot({.sync = true});
  ScopeGuard unless_named([&] { call.provider.delete_snapshot(snapshot); });
  const Texts tags = tags_for(name);
  const Template published = call.templates->publish(
      name, tags,
      {TemplateVersion::new_build_id(), snapshot.id, served->settings.startup, now(), limits,
       served->settings.project_network},
      served->id);
  unless_named.dismiss();
  call.exchange->reply(
      201, to_json(SnapshotTag{published.id, published.name, published.source, tags[0]}));
}

void list_snapshots(const ControlRequest& call) {
  const std::string source = call.exchange->query("sandboxID");
  const std::string name = call.exchange->query("name");
  reply_with_page(*call.exchange, [&](PageCursor& cursor) -> std::optional<Json> {
    while (const auto each = call.templates->next_snapshot(cursor)) {
      const auto is_named = [&](const std::string& base) {
        return name == base || name == base + ":" + each->tag;
      };
      if ((source.empty() || source == each->source) &&
          (name.empty() || is_named(each->name) || is_named(each->template_id)))
        return to_json(*each);
    }
    return std::nullopt;
  });
}

void register_build(const ControlRequest& call) {
  const Fields request = call.exchange->fields();
  const TemplateRef name = TemplateRef::parse(request.text(request.has("name") ? "name" : "alias"));
  const Texts tags = tags_for(name, parse_tags(request.texts("tags")));
  const Limits limits = limits_in(request);
  call.exchange->reply(202,
                       Json::object({{"templateID", name.id()},
                                     {"buildID", call.builds->register_build(name, tags, limits)},
                                     {"public", false},
                                     {"aliases", Texts{name.name}},
                                     {"names", Texts{name.name}},
                                     {"tags", tags}}));
}

std::string signature_for(const ServerContext& context, const std::string& hash,
                          std::uint64_t until) {
  return digits_of(Sha256()
                       .add_field(hash)
                       .add_field(std::to_string(until))
                       .add_field(digest_of(context.key))
                       .finish());
}

std::uint64_t seconds_from_now(std::chrono::seconds time) {
  return static_cast<std::uint64_t>(to_unix_ms(now() + time) / 1000);
}

void offer_upload(const ControlRequest& call) {
  const std::string& hash = call.parts[1];
  if (!is_alphanumeric(hash)) reject(400, quote(hash) + " is not a hash");
  const std::uint64_t until = seconds_from_now(std::chrono::hours(1));
  const std::string url = call.url + std::string(kBuildUploads) + hash +
                          "?until=" + std::to_string(until) +
                          "&signature=" + signature_for(call, hash, until);
  call.exchange->reply(201, Json::object({{"present", call.build_files->has(hash)}, {"url", url}}));
}

void start_build(const ControlRequest& call) {
  call.builds->start(call.parts[1], BuildSpec::parse(call.exchange->fields(), *call.templates));
  call.exchange->reply(202, Json::object());
}

void build_status(const ControlRequest& call) {
  const std::uint64_t first_line = call.exchange->query_count("logsOffset").value_or(0);
  call.exchange->reply(200, call.builds->status(call.parts[1], first_line));
}

/// Returns a template's builds, the newest first.
std::vector<ListItem> builds_of(const Template& each) {
  std::map<std::string, Texts> tags;
  for (const auto& [tag, version] : each.tags) tags[version.build].push_back(tag);
  std::vector<ListItem> builds;
  for (const auto& [build, its_tags] : tags) {
    const TemplateVersion& version = each.tags.at(its_tags[0]);
    builds.push_back({version.created, build,
                      size_of(version.limits)
                          .with({{"buildID", build},
                                 {"status", "ready"},
                                 {"tags", its_tags},
                                 {"envdVersion", kEnvdVersion},
                                 {"createdAt", timestamp(version.created)},
                                 {"updatedAt", timestamp(version.created)}})});
  }
  std::ranges::sort(builds, std::greater(), &ListItem::time);
  return builds;
}

void list_builds(const ControlRequest& call) {
  const auto admits = [&](const std::string& filter, const Json& value) {
    const std::string wanted = call.exchange->query(filter);
    return wanted.empty() || std::ranges::count(split(wanted, ','), value.text()) > 0;
  };
  std::vector<ListItem> builds = builds_of(call.templates->get(call.parts[0]));
  std::erase_if(builds, [&](const ListItem& build) {
    return !admits("statuses", build.json["status"]) ||
           std::ranges::none_of(build.json["tags"].items(),
                                [&](const Json& tag) { return admits("tags", tag); });
  });
  reply_with_page(*call.exchange, builds);
}

void list_templates(const ControlRequest& call) {
  std::vector<ListItem> all;
  for (const Template& each : call.templates->built()) {
    const std::vector<ListItem> builds = builds_of(each);
    all.push_back({each.created, each.id,
                   builds.at(0).json.with({{"templateID", each.id},
                                           {"aliases", Texts{each.name}},
                                           {"names", Texts{each.name}},
                                           {"public", false},
                                           {"createdAt", timestamp(each.created)},
                                           {"buildStatus", "ready"},
                                           {"buildCount", builds.size()},
                                           {"createdBy", Json()},
                                           {"lastSpawnedAt", Json()},
                                           {"spawnCount", 0}})});
  }
  reply_with_page(*call.exchange, all);
}

void find_alias(const ControlRequest& call) {
  const std::string& name = call.parts[0];
  const std::string id = call.templates->has_name(name) ? TemplateRef{name}.id()
                                                        : call.templates->resolve(name).template_id;
  call.exchange->reply(200, Json::object({{"templateID", id}, {"public", false}}));
}

void remove(const ControlRequest& call) {
  const bool was_building = call.builds->cancel_for_template(call.parts[0]);
  try {
    call.templates->remove(call.parts[0]);
  } catch (const HttpError& http_error) {
    // A template whose first build has not finished exists only as that build.
    if (!was_building || http_error.status != 404) throw;
  }
}

/// The server has one team, so any id will do.
void cancel_builds(const ControlRequest& call) {
  call.exchange->reply(
      200, Json::object({{"cancelledCount", call.builds->cancel_all()}, {"failedCount", 0}}));
}

void assign_tags(const ControlRequest& call) {
  const Fields request = call.exchange->fields();
  const Texts tags = parse_tags(request.texts("tags"));
  const TemplateVersion version =
      call.templates->assign_tags(TemplateRef::parse(request.text("target")), tags);
  call.exchange->reply(201, Json::object({{"tags", tags}, {"buildID", version.build}}));
}

void remove_tags(const ControlRequest& call) {
  const Fields request = call.exchange->fields();
  call.templates->remove_tags(request.text("name"), parse_tags(request.texts("tags")));
}

void list_tags(const ControlRequest& call) {
  std::vector<Json> all;
  for (const auto& [tag, version] : call.templates->get(call.parts[0]).tags) {
    all.push_back(Json::object(
        {{"tag", tag}, {"buildID", version.build}, {"createdAt", timestamp(version.created)}}));
  }
  call.exchange->reply(200, all);
}

}  // namespace

void receive_build_files(const ServerContext& context, ApiExchange& exchange) {
  const std::string hash = exchange.path().substr(kBuildUploads.size());
  const std::uint64_t until = exchange.query_count("until").value_or(0);
  if (!is_same_secret(exchange.query("signature"), signature_for(context, hash, until)) ||
      until < seconds_from_now({}))
    reject(401, "the signature is wrong or has expired");
  exchange.admit(RequestKind::stream);
  context.build_files->store(hash, exchange.body(kMaxUpload));
  exchange.reply(200, Json::object());
}

Routes template_routes() {
  return {{"POST", "/sandboxes/*/snapshots", take_snapshot, RequestKind::call},
          {"GET", "/snapshots", list_snapshots},
          {"GET", "/v2/templates", list_templates},
          {"GET", "/templates/*/builds", list_builds},
          {"POST", "/v3/templates", register_build},
          {"GET", "/templates/*/files/*", offer_upload},
          {"POST", "/v2/templates/*/builds/*", start_build},
          {"GET", "/templates/*/builds/*/status", build_status},
          {"POST", "/admin/teams/*/builds/cancel", cancel_builds},
          {"GET", "/templates/aliases/*", find_alias},
          {"POST", "/templates/tags", assign_tags},
          {"DELETE", "/templates/tags", remove_tags},
          {"GET", "/templates/*/tags", list_tags},
          {"DELETE", "/templates/*", remove}};
}

}  // namespace sandfork::e2b_server
