#include "apps/e2b_server/builds.hpp"

#include <algorithm>

#include "apps/e2b_server/http_error.hpp"
#include "apps/e2b_server/limits.hpp"
#include "apps/e2b_server/times.hpp"
#include "base/errors.hpp"
#include "base/text/quantities.hpp"
#include "base/text/strings.hpp"
#include "base/wait.hpp"

namespace sandfork::e2b_server {
namespace {

constexpr std::size_t kMaxRemembered = 64;
constexpr std::size_t kMaxLines = 10'000;
constexpr std::size_t kLinesAtOnce = 1000;
constexpr const char* kBuilding = "building";
constexpr const char* kWaiting = "waiting";

}  // namespace

std::string Builds::register_build(const TemplateRef& name, std::vector<std::string> tags,
                                   Limits limits) {
  const std::scoped_lock lock(mutex_);
  if (builds_.size() == kMaxRemembered) {
    const auto oldest = std::ranges::find(builds_, false, &Build::has_busy_thread);
    if (oldest == builds_.end())
      reject(429, "the builds that were cancelled have not ended yet; try again");
    builds_.erase(oldest);
  }
  return builds_.emplace_back(Build{TemplateVersion::new_build_id(), name, std::move(tags), limits})
      .id;
}

Builds::Build& Builds::require(const std::string& id) {
  const auto found = std::ranges::find(builds_, id, &Build::id);
  if (found == builds_.end())
    reject(404, "the build " + quote(id) + " was not found; a restart of the server ends builds");
  return *found;
}

void Builds::start(const std::string& id, BuildSpec spec) {
  const std::scoped_lock lock(mutex_);
  Build& build = require(id);
  if (build.status != kWaiting) return;  // This is a retry, or the build was cancelled.
  const auto is_superseded = [&](const Build& other) {
    return other.status == kBuilding && other.name.name == build.name.name &&
           std::ranges::find_first_of(other.tags, build.tags) != other.tags.end();
  };
  cancel_if(is_superseded, "the build was cancelled by a newer one of the same template and tag");
  if (std::cmp_equal(std::ranges::count(builds_, kBuilding, &Build::status), kMaxBuildsAtOnce))
    reject(429,
           "this server builds at most 4 templates at once; deleting a template cancels its build");
  spec.limits = build.limits;
  build.thread = std::jthread([this, &build, spec = std::move(spec)](const std::stop_token& stop) {
    run(build, spec, stop);
  });
  build.status = kBuilding;
  build.has_busy_thread = true;
}

bool Builds::end_with_error(Build& build, const std::string& reason) {
  if (build.status != kBuilding && build.status != kWaiting) return false;
  build.status = "error";
  build.failure = reason;
  build.thread.request_stop();
  return true;
}

std::size_t Builds::cancel_if(const std::function<bool(const Build&)>& test,
                              const std::string& reason) {
  std::size_t count = 0;
  for (Build& build : builds_) {
    if (test(build) && end_with_error(build, reason)) ++count;
  }
  return count;
}

bool Builds::cancel_for_template(const std::string& reference) {
  const std::vector<std::string_view> parts = split(reference, ':');
  const auto is_meant = [&](const Build& build) {
    return (parts[0] == build.name.name || parts[0] == build.name.id()) &&
           (parts.size() == 1 || std::ranges::count(build.tags, parts[1]) > 0);
  };
  const std::scoped_lock lock(mutex_);
  return cancel_if(is_meant, "the build was cancelled, since its template was deleted") > 0;
}

std::size_t Builds::cancel_all() {
  const std::scoped_lock lock(mutex_);
  return cancel_if([](const Build&) { return true; }, "the build was cancelled");
}

void Builds::run(Build& build, const BuildSpec& spec, const std::stop_token& stop) {
  const auto on_step = [&](const std::string& step) {
    const std::scoped_lock lock(mutex_);
    build.step = step;
  };
  const auto on_line = [&](const std::string& line) {
    const std::scoped_lock lock(mutex_);
    if (build.log.size() < kMaxLines) build.log.emplace_back(now(), printable(line));
    if (build.log.size() == kMaxLines) build.log.back().second = "(the rest is left out)";
  };
  const auto time_out = [&](const std::stop_token& finished) {
    succeeds([&] {
      sleep_for(time_limit_, {.stop = finished});
      const std::scoped_lock lock(mutex_);
      end_with_error(build, "the build took longer than " + format_duration(time_limit_) +
                                ", which is the server's --build-timeout");
    });
  };
  std::string failure;
  try {
    const std::jthread timer(time_out);
    TemplateVersion version = e2b_server::build(spec, project_, *files_, {on_step, on_line, stop});
    version.build = build.id;
    ScopeGuard unless_published([&] { project_.provider.delete_snapshot(version.snapshot); });
    // Publish under the mutex, so that a build which is reported as cancelled is never published.
    const std::scoped_lock lock(mutex_);
    WaitContext{.stop = stop}.require();
    templates_->publish(build.name, build.tags, version, "");
    unless_published.dismiss();
    build.status = "ready";
  } catch (const std::exception& error) {
    failure = error.what();
  }
  const std::scoped_lock lock(mutex_);
  end_with_error(build, failure);
  build.has_busy_thread = false;
}

Json Builds::status(const std::string& id, std::size_t first_line) {
  const std::scoped_lock lock(mutex_);
  const Build& build = require(id);
  std::vector<Json> entries;
  std::size_t next = first_line;
  for (; next < build.log.size() && entries.size() < kLinesAtOnce; ++next) {
    const auto& [time, line] = build.log[next];
    entries.push_back(
        Json::object({{"timestamp", timestamp(time)}, {"message", line}, {"level", "info"}}));
  }
  // Report `building` until the log is read, because a client stops polling at a final status.
  const bool has_more = next < build.log.size();
  const Json reason = Json::object({{"message", build.failure}, {"step", build.step}});
  return Json::object({{"templateID", build.name.id()},
                       {"buildID", id},
                       {"status", has_more ? kBuilding : build.status},
                       {"logs", Json::array()},
                       {"logEntries", entries},
                       {"reason", build.failure.empty() ? Json() : reason}})
      .compact();
}

}  // namespace sandfork::e2b_server
