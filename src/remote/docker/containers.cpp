#include "remote/docker/containers.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "base/archive/tar_writer.hpp"
#include "base/backoff.hpp"
#include "base/errors.hpp"
#include "base/hash/sha256.hpp"
#include "base/text/strings.hpp"
#include "remote/core/guest_line.hpp"
#include "remote/core/retry.hpp"
#include "remote/docker/forwarder.hpp"

namespace sandfork::docker {
namespace {

using namespace std::chrono_literals;
using remote::State;

constexpr const char* kVolumeLabel = "sandfork.guest";
constexpr std::uint32_t kDefaultPids = 4096;
/// Docker's own 64 MiB is too little for a browser. It is only a ceiling.
constexpr std::uint64_t kSharedMemory = std::uint64_t{2} << 30U;
constexpr std::size_t kMostIdleBridges = 256;

class AttachmentCarrier final : public Transport {
 public:
  explicit AttachmentCarrier(Attachment attachment) : attachment_(std::move(attachment)) {}

  bool send(std::string_view bytes, const WaitContext& wait_context) override {
    return attachment_.write(bytes, wait_context);
  }
  std::string receive(const WaitContext& wait_context) override {
    return attachment_.read(wait_context);
  }

 private:
  Attachment attachment_;
};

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

Json host_config_for(const remote::Order& order) {
  const Limits& limits = order.limits;
  return Json::object(
      {{"NetworkMode", order.network.mode == NetworkMode::deny_all ? "none" : "bridge"},
       {"ExtraHosts", std::vector<std::string>{"sandbox:127.0.1.1"}},
       {"Mounts", mounts_of(volume_name(), true)},
       // The guest's stdout is ours.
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

std::string Containers::create(const remote::Order& order) {
  const Json made =
      api().json({.method = "POST",
                  .path = "/containers/create",
                  .query = {{"name", order.tag}},
                  .json = Json::object(
                      {{"Image", order.snapshot.empty() ? order.image : order.snapshot},
                       {"Entrypoint", std::vector<std::string>{guest::kPath, "init"}},
                       {"User", "0:0"},
                       {"WorkingDir", "/"},
                       {"Hostname", exec::kHostname},
                       {"OpenStdin", true},
                       {"StopSignal", "SIGTERM"},
                       {"Healthcheck", Json::object({{"Test", std::vector<std::string>{"NONE"}}})},
                       {"Labels", Json::object({{kOwnerLabel, order.owner}})},
                       {"HostConfig", host_config_for(order)}}),
                  .limit = 2min});
  std::string native = api().required(made["Id"], "the container's id");
  // Docker goes on without a limit that its kernel lacks.
  for (const std::string& warning : made["Warnings"].texts()) {
    if (lower_case(warning).find("discarded") == std::string::npos) continue;
    destroy(native);
    fail(ErrorCode::unsupported, "Docker cannot enforce a limit: " + api().masked(warning));
  }
  return native;
}

void Containers::launch(const std::string& container) {
  const auto start = [&] {
    // The first exchange then needs no `docker exec`.
    Attachment attachment = engine_.attach(container);
    api().send({.method = "POST", .path = path_of(container) + "/start", .limit = 2min});
    keep_bridge(bridge_over(container, std::move(attachment)));
  };
  // Another client may be filling the volume just now, which spoils a start.
  for (Backoff backoff;;) {
    try {
      start();
      return;
    } catch (const remote::Refused& error) {
      const std::string_view words = error.what();
      if (words.find(guest::kPath) == std::string_view::npos || !backoff.pause({})) throw;
      if (words.find("no such file") != std::string_view::npos) fill_volume(container);
    }
  }
}

// Through another container, which is never started, since this one may not write there.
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
  const std::string tar = TarWriter::of(guest::kProgramName, remote::guest_program(), 0755);
  api().send({.method = "PUT",
              .path = filler + "/archive",
              .query = {{"path", guest::kFolder}},
              .bytes = tar});
}

void Containers::finish_creation(const std::string& native, const remote::Order&,
                                 const WaitContext&) {
  launch(native);
}

void Containers::start(const std::string& native, const remote::Order&) {
  drop_bridges(native);
  launch(native);
}

void Containers::stop(const std::string& native) {
  drop_bridges(native);
  api().send({.method = "POST", .path = path_of(native) + "/stop", .is_repeatable = true});
}

State Containers::state(const std::string& native) {
  const Json details = api().json_if_found({.path = path_of(native) + "/json"});
  return details.is_null() ? State::gone : state_named(details["State"]["Status"].text());
}

std::vector<remote::Listed> Containers::list_with(const std::string& label) const {
  std::vector<remote::Listed> all;
  for (const Json& each :
       api()
           .json({.path = "/containers/json", .query = {{"all", "1"}, label_filter(label)}})
           .items()) {
    // A name starts with a slash.
    for (const std::string& name : each["Names"].texts())
      all.push_back({each["Id"].text(), name.substr(1), state_named(each["State"].text())});
  }
  return all;
}

void Containers::destroy(const std::string& native) {
  drop_bridges(native);
  try {
    api().send_unless(ErrorCode::not_found,
                      {"DELETE", path_of(native), {{"force", "1"}, {"v", "1"}}});
  } catch (const remote::Refused& error) {
    if (error.code() != ErrorCode::conflict) throw;
    remote::poll_until([&] { return state(native) == State::gone; },
                       "another client to remove the container", {}, 1min);
  }
}

Containers::Bridge Containers::bridge_over(const std::string& container, Attachment attachment) {
  const int socket = attachment.fd();
  return {container, socket, Channel(std::make_unique<AttachmentCarrier>(std::move(attachment)))};
}

Containers::Bridge Containers::take_bridge(const std::string& container) {
  std::unique_lock lock(mutex_);
  if (std::exchange(process_, ::getpid()) != ::getpid()) idle_.clear();
  for (;;) {
    const auto found = std::ranges::find(idle_, container, &Bridge::container);
    if (found == idle_.end()) break;
    Bridge bridge = std::move(*found);
    idle_.erase(found);
    // An idle one has nothing to say, unless it has ended.
    if (!is_ready(bridge.socket, POLLIN)) return bridge;
  }
  lock.unlock();
  return bridge_over(container, engine_.execute(container, {guest::kPath, "bridge"}));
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

guest::Exchanged Containers::exchange(const std::string& native, const guest::Exchange& exchange,
                                      const WaitContext& wait_context) {
  Bridge bridge = take_bridge(native);
  try {
    bridge.channel.send(exchange, {}, wait_context);
    auto answer = bridge.channel.expect<guest::Exchanged>(wait_context);
    keep_bridge(std::move(bridge));
    return answer;
  } catch (const Error& error) {
    wait_context.require();
    // If Docker cannot start the bridge, it writes why on stdout.
    fail(ErrorCode::unavailable,
         "sandfork's program in the container did not answer: " + std::string(error.what()));
  }
}

std::string Containers::snapshot(const std::string& native, const std::string& tag) {
  api().json({.method = "POST",
              .path = "/commit",
              .query = {{"container", native}, {"repo", kSnapshotRepository}, {"tag", tag}},
              .json = Json::object(),
              .limit = 1h});
  return kSnapshotRepository + (":" + tag);
}

void Containers::delete_snapshot(const std::string& snapshot) {
  api().send_unless(ErrorCode::not_found,
                    {.method = "DELETE", .path = "/images/" + snapshot, .limit = 10min});
}

remote::Exposure Containers::forward(const std::string& native, std::uint16_t port,
                                     const ExposeOptions& options,
                                     std::optional<std::uint16_t> earlier) {
  return start_forwarder({engine_.host(), native, port, options.listen, earlier, options.any_user});
}

Usage Containers::usage(const std::string& native) {
  const Json details = api().json({.path = path_of(native) + "/json", .query = {{"size", "1"}}});
  Usage usage{.disk = details["SizeRw"].count()};
  if (!details["State"]["Running"].is_true()) return usage;
  const Json stats = api().json(
      {.path = path_of(native) + "/stats", .query = {{"stream", "0"}, {"one-shot", "1"}}});
  usage.cpu_time = std::chrono::nanoseconds(stats["cpu_stats"]["cpu_usage"]["total_usage"].count());
  // Without files, as cgroups of either version name it.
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
    if (name != volume_name() && api().attempt({"DELETE", "/volumes/" + name}).status / 100 == 2)
      removed.push_back(name);
  }
  return removed;
}

}  // namespace sandfork::docker
