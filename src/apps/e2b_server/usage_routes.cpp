#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <thread>

#include "api/state.hpp"
#include "apps/e2b_server/router.hpp"
#include "apps/e2b_server/times.hpp"

namespace sandfork::e2b_server {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMaxSamples = 120;

Scratch::Sample take_sample(const Lease& lease, const Sandbox& sandbox) {
  const Usage usage = sandbox.usage();
  const Json size = size_of(sandbox.info().limits);
  struct statvfs disk{};
  ::statvfs(Internals::home_of(sandbox.provider()).c_str(), &disk);

  Scratch::Sample before{lease.started};
  if (const std::scoped_lock lock(lease.scratch->mutex); !lease.scratch->samples.empty())
    before = lease.scratch->samples.back();
  const Time taken = now();
  using Seconds = std::chrono::duration<double>;
  const double busy = Seconds(usage.cpu_time - before.cpu_time) / (taken - before.taken + 1ms);
  return {
      taken, usage.cpu_time,
      Json::object({{"timestamp", timestamp(taken)},
                    {"timestampUnix", to_unix_ms(taken) / 1000},
                    {"cpuCount", size["cpuCount"]},
                    {"cpuUsedPct", std::clamp(100 * busy / size["cpuCount"].number(), 0., 100.)},
                    {"memUsed", usage.memory},
                    {"memTotal", size["memoryMB"].count() * kMiB},
                    {"memCache", 0},
                    {"diskUsed", usage.disk},
                    {"diskTotal", usage.disk + (disk.f_bavail * disk.f_frsize)}})};
}

/// Measuring walks the sandbox's files, so it is done only when someone asks.
void metrics(const Call& call) {
  const LeaseView lease = call.leases->get(call.parts[0]);
  const std::uint64_t start = call.exchange->query_count("start").value_or(0);
  const std::uint64_t end = call.exchange->query_count("end").value_or(UINT64_MAX);
  const Sandbox sandbox = call.leases->sandbox_of(*lease);
  auto& samples = lease->scratch->samples;
  const auto is_stale = [&] { return samples.empty() || now() - samples.back().taken >= 1s; };
  if (std::unique_lock lock(lease->scratch->mutex); is_stale()) {
    lock.unlock();
    const Scratch::Sample latest = take_sample(*lease, sandbox);
    lock.lock();
    if (is_stale()) samples.push_back(latest);
    if (samples.size() > kMaxSamples) samples.pop_front();
  }
  std::vector<Json> wanted;
  {
    const std::scoped_lock lock(lease->scratch->mutex);
    for (const Scratch::Sample& sample : samples) {
      const std::uint64_t second = sample.metrics["timestampUnix"].count();
      if (second >= start && second <= end) wanted.push_back(sample.metrics);
    }
  }
  call.exchange->reply(200, wanted);
}

}  // namespace

Limits limits_in(const Fields& request) {
  constexpr std::uint64_t kMost = 1U << 24U;
  Limits limits;
  if (const auto cpus = request.count("cpuCount", 1, kMost))
    limits.cpus = static_cast<double>(*cpus);
  if (const auto memory = request.count("memoryMB", 1, kMost)) limits.memory = *memory * kMiB;
  return limits;
}

Json size_of(const Limits& limits) {
  const auto memory = static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES) * ::getpagesize());
  const double cpus = std::ceil(limits.cpus.value_or(std::thread::hardware_concurrency()));
  return Json::object({{"cpuCount", static_cast<std::int64_t>(cpus)},
                       {"memoryMB", limits.memory.value_or(memory) / kMiB},
                       {"diskSizeMB", limits.disk.value_or(0) / kMiB}});
}

Routes usage_routes() { return {{"GET", "/sandboxes/*/metrics", metrics, RequestKind::call}}; }

}  // namespace sandfork::e2b_server
