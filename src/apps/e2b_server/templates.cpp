#include "apps/e2b_server/templates.hpp"

#include <algorithm>

#include "apps/e2b_server/accounts.hpp"
#include "apps/e2b_server/credentials.hpp"
#include "apps/e2b_server/http_error.hpp"
#include "apps/e2b_server/times.hpp"
#include "base/errors.hpp"
#include "base/hash/sha256.hpp"
#include "base/text/strings.hpp"
#include "base/wait.hpp"

namespace sandfork::e2b_server {
namespace {

constexpr auto kReadyLimit = 5min;

void require_no_failure(const Sandbox& sandbox, Process& started) {
  const std::vector<ProcessInfo> all = sandbox.processes().list();
  const auto own = std::ranges::find(all, started.id(), &ProcessInfo::id);
  if (own == all.end() || !own->exit || own->exit->ok()) return;
  const RunResult result = started.wait();
  fail(ErrorCode::step_failed, "the start command exited with " + std::to_string(result.exit_code) +
                                   ": " + quote(trimmed(result.err)));
}

Json template_to_json(const Template& each) {
  std::vector<Json::Member> tags;
  tags.reserve(each.tags.size());
  for (const auto& [tag, version] : each.tags) {
    tags.emplace_back(tag,
                      Json::object({{"build", version.build},
                                    {"snapshot", version.snapshot},
                                    {"startup", version.startup.to_json()},
                                    {"cpus", version.limits.cpus},
                                    {"memory", version.limits.memory},
                                    {"project_network", bound_to_json(version.project_network)},
                                    {"created_ms", to_unix_ms(version.created)}}));
  }
  return Json::object({{"id", each.id},
                       {"name", each.name},
                       {"source", each.source},
                       {"created_ms", to_unix_ms(each.created)},
                       {"tags", Json::object(tags)}});
}

Template template_from_json(const Json& json) {
  Template each{json["id"].text(), json["name"].text(), json["source"].text(),
                from_unix_ms(json["created_ms"].count())};
  for (const auto& [tag, version] : json["tags"].members()) {
    each.tags[tag] = {version["build"].text(), version["snapshot"].text(),
                      Startup::from_json(version["startup"]),
                      from_unix_ms(version["created_ms"].count())};
    each.tags[tag].project_network = bound_from_json(version["project_network"]);
    if (version["cpus"].is_number()) each.tags[tag].limits.cpus = version["cpus"].number();
    if (version["memory"].is_number()) each.tags[tag].limits.memory = version["memory"].count();
  }
  return each;
}

/// Finds a version by its tag or by its build's id.
const TemplateVersion& version_of(const Template& each, const std::string& given) {
  const std::string wanted = given.empty() ? kDefaultTag : given;
  for (const auto& [tag, version] : each.tags) {
    if (tag == wanted || version.build == wanted) return version;
  }
  reject(404, "the template " + quote(each.name) + " has no tag " + quote(wanted));
}

TemplateRef split_tag(const std::string& text) {
  const std::size_t colon = text.find(':');
  return {text.substr(0, colon), colon == std::string::npos ? "" : text.substr(colon + 1)};
}

[[noreturn]] void reject_unknown_template(const std::string& name) {
  reject(404, "the template " + quote(name) + " was not found");
}

}  // namespace

Startup Startup::from_json(const Json& json) {
  return {json["workdir"].text(), json["command"].text(), json["ready"].text()};
}

Json Startup::to_json() const {
  return Json::object({{"workdir", workdir}, {"command", command}, {"ready", ready}});
}

void Startup::run(const Sandbox& sandbox, const std::stop_token& stop) const {
  if (!takes_time()) return;
  const std::string cwd =
      workdir.empty() ? Accounts(sandbox.files()).home_of(sandbox.info().user) : workdir;
  Process started = sandbox.processes().start(in_login_shell(command), {.cwd = cwd});
  for (const Deadline deadline = deadline_after(kReadyLimit); !has_passed(deadline);) {
    const RunResult result = sandbox.run(
        in_login_shell(ready), {.cwd = cwd, .timeout = kReadyLimit, .stop = stop, .max_output = 0});
    require_no_failure(sandbox, started);
    if (result.ok()) return;
    sleep_for(50ms, {.stop = stop});
  }
  fail(ErrorCode::step_failed, "the ready command " + quote(ready) + " failed for 5 minutes");
}

TemplateRef TemplateRef::parse(const std::string& text) {
  constexpr std::size_t kLongest = 256;
  TemplateRef parts = split_tag(text);
  if (parts.name.empty() || text.ends_with(':') || text.size() > kLongest ||
      !is_alphanumeric(parts.name, "_.-/") || !is_alphanumeric(parts.tag, "_.-"))
    reject(400, quote(text) + " is not NAME or NAME:TAG, of up to 256 letters, digits, _ . and -");
  return parts;
}

std::string TemplateRef::id() const {
  constexpr std::size_t kDigits = 20;
  return "t" + (name.empty() ? random_hex(kDigits) : digits_of(digest_of(name)).substr(0, kDigits));
}

std::vector<std::string> parse_tags(const std::vector<std::string>& texts) {
  std::vector<std::string> tags;
  for (const std::string& text : texts) {
    const TemplateRef parts = TemplateRef::parse(text);
    tags.push_back(parts.tag.empty() ? parts.name : parts.tag);
  }
  return tags;
}

std::string TemplateVersion::new_build_id() {
  return random_hex(8) + "-" + random_hex(4) + "-4" + random_hex(3) + "-8" + random_hex(3) + "-" +
         random_hex(12);
}

Templates::Templates(Provider provider, int state, const Log& log)
    : provider_(std::move(provider)), records_(state, "templates") {
  for (const Json& record : records_.load(log))
    update_index({}, templates_[record["id"].text()] = template_from_json(record));
}

void Templates::update_index(const Template& before, const Template& after) {
  for (const auto& [tag, version] : before.tags)
    snapshots_.erase(PageCursor::token_of(version.created, before.id + tag));
  if (after.source.empty()) return;
  for (const auto& [tag, version] : after.tags)
    snapshots_[PageCursor::token_of(version.created, after.id + tag)] = {after.id, after.name,
                                                                         after.source, tag};
}

std::vector<Template> Templates::built() const {
  const std::scoped_lock lock(mutex_);
  std::vector<Template> copies;
  for (const auto& each : templates_) {
    if (each.second.source.empty()) copies.push_back(each.second);
  }
  return copies;
}

std::optional<SnapshotTag> Templates::next_snapshot(PageCursor& cursor) const {
  const std::scoped_lock lock(mutex_);
  const SnapshotTag* next = cursor.advance(snapshots_);
  return next == nullptr ? std::nullopt : std::optional(*next);
}

bool Templates::has_name(const std::string& name) const {
  const std::scoped_lock lock(mutex_);
  return templates_.contains(TemplateRef{name}.id());
}

const Template* Templates::find(const std::string& name) const {
  for (const std::string& id : {name, TemplateRef{name}.id()}) {
    if (templates_.contains(id)) return &templates_.at(id);
  }
  return nullptr;
}

const Template& Templates::require(const std::string& name) const {
  const Template* found = find(name);
  if (found == nullptr) reject_unknown_template(name);
  return *found;
}

Template Templates::get(const std::string& name) const {
  const std::scoped_lock lock(mutex_);
  return require(name);
}

TemplateOrigin Templates::resolve(const std::string& reference) const {
  {
    const TemplateRef parts = split_tag(reference);
    const std::scoped_lock lock(mutex_);
    if (const Template* found = find(parts.name)) {
      const TemplateVersion& version = version_of(*found, parts.tag);
      return {.template_id = found->id,
              .alias = found->name,
              .snapshot = version.snapshot,
              .startup = version.startup,
              .project_network = version.project_network};
    }
  }
  if (reference == kBaseTemplate) return {reference, reference, "default"};
  try {
    if (const auto snapshot = provider_.find_snapshot(reference))
      return {.template_id = reference, .snapshot = *snapshot};
  } catch (const Error& error) {
    if (error.code() != ErrorCode::invalid_input) throw;
  }
  for (const Image& image : provider_.list_images()) {
    if (image.name == reference || image.id == reference) return {reference, "", image.id};
  }
  reject_unknown_template(reference);
}

void Templates::replace(const Template& changed) {
  changed.tags.empty() ? records_.remove(changed.id)
                       : records_.save(template_to_json(changed), /*durably=*/true);
  const Template before = std::exchange(templates_[changed.id], changed);
  update_index(before, changed);
  if (changed.tags.empty()) templates_.erase(before.id);
  for (const auto& old : before.tags) {
    const auto names_it = [&](const auto& tag) {
      return tag.second.snapshot == old.second.snapshot;
    };
    if (std::ranges::none_of(changed.tags, names_it))
      best_effort([&] { provider_.delete_snapshot(old.second.snapshot); });
  }
}

Template Templates::publish(const TemplateRef& as, const std::vector<std::string>& tags,
                            const TemplateVersion& version, const std::string& source) {
  const std::scoped_lock lock(mutex_);
  const Template* existing = find(as.name);
  Template changed = existing != nullptr ? *existing : Template{as.id(), as.name, "", now()};
  changed.source = source;
  for (const std::string& tag : tags) changed.tags[tag] = version;
  replace(changed);
  return changed;
}

TemplateVersion Templates::assign_tags(const TemplateRef& target,
                                       const std::vector<std::string>& tags) {
  const std::scoped_lock lock(mutex_);
  Template changed = require(target.name);
  TemplateVersion version = version_of(changed, target.tag);
  for (const std::string& tag : tags) changed.tags[tag] = version;
  replace(changed);
  return version;
}

void Templates::remove_tags(const std::string& name, const std::vector<std::string>& tags) {
  const std::scoped_lock lock(mutex_);
  Template changed = require(name);
  for (const std::string& tag : tags) changed.tags.erase(tag);
  replace(changed);
}

void Templates::remove(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  const TemplateRef parts = split_tag(name);
  Template changed = require(parts.name);
  if (parts.tag.empty())
    changed.tags.clear();
  else if (changed.tags.erase(parts.tag) == 0)
    reject_unknown_template(name);
  replace(changed);
}

}  // namespace sandfork::e2b_server
