#include "remote/docker/containers.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "base/archive/archive_writer.hpp"
#include "base/errors.hpp"
#include "base/hash/sha256.hpp"
#include "base/text/strings.hpp"
#include "base/wait.hpp"
#include "remote/core/api_client.hpp"
#include "remote/core/guest_connection.hpp"
#include "remote/docker/port_forwarder.hpp"

namespace sandfork::docker {
namespace {

using remote::State;

constexpr const char* kVolumeLabel = "sandfork.guest";
constexpr std::uint32_t kDefaultPids = 4096;
/// The ceiling on /dev/shm. Docker's default of 64 MiB is too little for a browser.
constexpr std::uint64_t kSharedMemory = std::uint64_t{2} << 30U;
constexpr std::size_t kMostIdleBridges = 256;

/// The guest is in a volume, so that no container needs a copy, and no snapshot has one.
const std::string& volume_name() {
  static const std::string name =
      "sandfork-guest-" + digits_of(digest_of(remote::guest_program())).substr(0, 16);
  return name;
}

Json mounts_of(const std::string& volume, bool is_read_only) {
  const Json options =
      Json::object({{"NoCopy", true}, {"Labels", Json::object({{kVolumeLabel, ""}})}});
  return std::vector{Json::object({{"Type", "volume"},
                                   {"Source", volume},
                                   {"Target", guest::kFolder},
                                   {"ReadOnly", is_read_only},
                                   {"VolumeOptions", options}})};
}

Json host_config_for(const remote::SandboxSpec& spec) {
  const Limits& limits = spec.limits;
  return Json::object(
      {{"NetworkMode", spec.network.mode == NetworkMode::deny_all ? "none" : "bridge"},
       {"ExtraHosts", std::vector<std::string>{"sandbox:127.0.1.1"}},
       {"Mounts", mounts_of(volume_name(), true)},
       // The guest's stdout carries our protocol, so Docker must not log it.
       {"LogConfig", Json::object({{"Type", "none"}})},
       {"Init", false},
       {"ShmSize", kSharedMemory},
       {"NanoCpus", std::llround(limits.cpus.value_or(0) * std::nano::den)},
       {"Memory", limits.memory.value_or(0)},
       {"MemorySwap", limits.memory.value_or(0)},
       {"PidsLimit", limits.pids.value_or(kDefaultPids)}});
}

State state_named(const std::string& status) {
  if (status == "running" || status == "paused") return State::running;
  return status == "removing" || status == "restarting" ? State::changing : State::stopped;
}

std::string path_of(const std::string& container) { return "/containers/" + container; }

}  // namespace

std::pair<std::string, std::string> label_filter(const std::string& label) {
  return {"filters", Json::object({{"label", std::vector{label}}}).dump()};
}

std::string Containers::create(const remote::SandboxSpec& spec) {
  const Json made =
      api().json({.method = "POST",
                  .path = "/containers/create",
                  .query = {{"name", spec.tag}},
                  .json = Json::object(
                      {{"Image", spec.snapshot_or_image()},
                       {"Entrypoint", std::vector<std::string>{guest::kPath, "init"}},
                       {"User", "0:0"},
                       {"WorkingDir", "/"},
                       {"Hostname", exec::kHostname},
                       {"OpenStdin", true},
                       {"StopSignal", "SIGTERM"},
                       {"Healthcheck", Json::object({{"Test", std::vector<std::string>{"NONE"}}})},
                       {"Labels", Json::object({{kOwnerLabel, spec.owner}})},
                       {"HostConfig", host_config_for(spec)}}),
                  .limit = 2min});
  std::string remote_id = api().required(made["Id"], "the container's id");
  // Docker only warns about a limit that its kernel cannot enforce.
  for (const std::string& warning : made["Warnings"].texts()) {
    if (lower_case(warning).find("discarded") == std::string::npos) continue;
    destroy(remote_id);
    fail(ErrorCode::unsupported, "Docker cannot enforce a limit: " + api().masked(warning));
  }
  return remote_id;
}

void Containers::launch(const std::string& container) {
  // Another client may be filling the volume just now, which spoils a start.
  for (Backoff backoff;;) {
    try {
      // Attaching before the start saves the first round trip a `docker exec`.
      auto attachment = engine_.attach(container);
      api().send({.method = "POST", .path = path_of(container) + "/start", .limit = 2min});
      keep_bridge({container, std::move(attachment)});
      return;
    } catch (const remote::ApiError& error) {
      const std::string_view words = error.what();
      if (words.find(guest::kPath) == std::string_view::npos || !backoff.pause({})) throw;
      if (words.find("no such file") != std::string_view::npos) fill_volume(container);
    }
  }
}

// The volume is read-only in this container, so it is filled through another that never starts.
void Containers::fill_volume(const std::string& container) const {
  const Json details = api().json({.path = path_of(container) + "/json"});
  std::string volume;
  for (const Json& mount : details["Mounts"].items()) {
    if (mount["Destination"] == guest::kFolder) volume = mount["Name"].text();
  }
  const Json made =
      api().json({.method = "POST",
                  .path = "/containers/create",
                  .json = Json::object(
                      {{"Image", details["Image"]},
                       {"Entrypoint", std::vector<std::string>{guest::kPath}},
                       {"HostConfig", Json::object({{"Mounts", mounts_of(volume, false)}})}})});
  const std::string filler = path_of(api().required(made["Id"], "the container's id"));
  const ScopeGuard remove([&] { api().send({"DELETE", filler, {{"v", "1"}}}); });
  const std::string tar = ArchiveWriter::of(guest::kProgramName, remote::guest_program(), 0755);
  api().send({.method = "PUT",
              .path = filler + "/archive",
              .query = {{"path", guest::kFolder}},
              .bytes = tar});
}

void Containers::finish_creation(const std::string& remote_id, const remote::SandboxSpec&,
                                 const WaitContext&) {
  launch(remote_id);
}

void Containers::start(const std::string& remote_id, const remote::SandboxSpec&) {
  drop_bridges(remote_id);
  launch(remote_id);
}

void Containers::stop(const std::string& remote_id) {
  drop_bridges(remote_id);
  api().send({.method = "POST", .path = path_of(remote_id) + "/stop", .is_repeatable = true});
}

State Containers::state(const std::string& remote_id) {
  const Json details = api().json_if_found({.path = path_of(remote_id) + "/json"});
  return details.is_null() ? State::gone : state_named(details["State"]["Status"].text());
}

std::vector<remote::ServiceSandbox> Containers::list_with(const std::string& label) const {
  std::vector<remote::ServiceSandbox> all;
  for (const Json& each :
       api()
           .json({.path = "/containers/json", .query = {{"all", "1"}, label_filter(label)}})
           .items()) {
    // Docker puts a slash before each name.
    for (const std::string& name : each["Names"].texts())
      all.push_back({each["Id"].text(), name.substr(1), state_named(each["State"].text())});
  }
  return all;
}

void Containers::destroy(const std::string& remote_id) {
  drop_bridges(remote_id);
  try {
    api().send_unless(ErrorCode::not_found,
                      {"DELETE", path_of(remote_id), {{"force", "1"}, {"v", "1"}}});
  } catch (const remote::ApiError& error) {
    if (error.code() != ErrorCode::conflict) throw;
    remote::poll_until([&] { return state(remote_id) == State::gone; },
                       "another client to remove the container", {}, 1min);
  }
}

Containers::Bridge Containers::take_bridge(const std::string& container) {
  std::unique_lock lock(mutex_);
  if (std::exchange(process_, ::getpid()) != ::getpid()) idle_.clear();
  for (;;) {
    const auto found = std::ranges::find(idle_, container, &Bridge::container);
    if (found == idle_.end()) break;
    Bridge bridge = std::move(*found);
    idle_.erase(found);
    // An idle bridge is readable only if it has ended.
    if (!is_ready(bridge.socket, POLLIN)) return bridge;
  }
  lock.unlock();
  return {container, engine_.execute(container, {guest::kPath, "bridge"})};
}

void Containers::keep_bridge(Bridge bridge) {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(process_, ::getpid()) != ::getpid()) idle_.clear();
  idle_.push_front(std::move(bridge));
  if (idle_.size() > kMostIdleBridges) idle_.pop_back();
}

void Containers::drop_bridges(const std::string& container) {
  const std::scoped_lock lock(mutex_);
  idle_.remove_if([&](const Bridge& bridge) { return bridge.container == container; });
}

guest::StreamReply Containers::round_trip(const std::string& remote_id,
                                          const guest::StreamRequest& request,
                                          const WaitContext& wait) {
  Bridge bridge = take_bridge(remote_id);
  try {
    bridge.channel.send(request, {}, wait);
    auto answer = bridge.channel.expect<guest::StreamReply>(wait);
    keep_bridge(std::move(bridge));
    return answer;
  } catch (const Error& error) {
    wait.require();
    // If Docker cannot start the bridge, it writes why on stdout.
    fail(ErrorCode::unavailable,
         "sandfork's program in the container did not answer: " + std::string(error.what()));
  }
}

std::string Containers::snapshot(const std::string& remote_id, const std::string& tag) {
  api().json({.method = "POST",
              .path = "/commit",
              .query = {{"container", remote_id}, {"repo", kSnapshotRepository}, {"tag", tag}},
              .json = Json::object(),
              .limit = 1h});
  return kSnapshotRepository + (":" + tag);
}

void Containers::delete_snapshot(const std::string& snapshot) {
  api().send_unless(ErrorCode::not_found,
                    {.method = "DELETE", .path = "/images/" + snapshot, .limit = 10min});
}

remote::OpenedPort Containers::forward(const std::string& remote_id, std::uint16_t port,
                                       const ExposeOptions& options,
                                       std::optional<std::uint16_t> earlier) {
  return start_forwarder(
      {engine_.host(), remote_id, port, options.listen, earlier, options.any_user});
}

Usage Containers::usage(const std::string& remote_id) {
  const Json details = api().json({.path = path_of(remote_id) + "/json", .query = {{"size", "1"}}});
  Usage usage{.disk = details["SizeRw"].count()};
  if (!details["State"]["Running"].is_true()) return usage;
  const Json stats = api().json(
      {.path = path_of(remote_id) + "/stats", .query = {{"stream", "0"}, {"one-shot", "1"}}});
  usage.cpu_time = std::chrono::nanoseconds(stats["cpu_stats"]["cpu_usage"]["total_usage"].count());
  // Count anonymous memory only, which is `anon` in cgroup v2 and `total_rss` in v1.
  const Json memory = stats["memory_stats"]["stats"];
  usage.memory = memory["anon"].count() + memory["total_rss"].count();
  usage.pids = static_cast<std::uint32_t>(stats["pids_stats"]["current"].count());
  usage.enforcement = {{"cpus", "cgroup"}, {"memory", "cgroup"}, {"pids", "cgroup"}};
  return usage;
}

std::vector<std::string> Containers::remove_old_volumes() const {
  std::vector<std::string> removed;
  for (const Json& volume :
       api().json({.path = "/volumes", .query = {label_filter(kVolumeLabel)}})["Volumes"].items()) {
    const std::string name = volume["Name"].text();
    if (name != volume_name() && engine_.try_delete("/volumes/" + name)) removed.push_back(name);
  }
  return removed;
}

}  // namespace sandfork::docker
