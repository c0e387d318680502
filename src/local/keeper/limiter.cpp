#include "local/keeper/limiter.hpp"

#include <sched.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <csignal>

#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "base/sys/process.hpp"
#include "local/common/store/leaked_resources.hpp"
#include "local/keeper/sandbox_procfs.hpp"

namespace sandfork::keeper {
namespace {

using namespace std::chrono_literals;

/// Schedules the next check so that polling takes at most a tenth of a CPU.
Clock::time_point next_after(Clock::time_point began) {
  const Clock::time_point now = Clock::now();
  return now + std::max<Clock::duration>(50ms, 9 * (now - began));
}

}  // namespace

Limiter::Limiter(const Limits& limits, const std::string& id, int folder)
    : folder_(folder), limits_(limits) {
  if (limits.pids) resources_.processes = *limits.pids;
  enforcement_["pids"] = "rlimit";
  resources_.cgroups = isolation::plan_cgroups("sandfork-" + id, limits.cpus, limits.memory);
  for (const isolation::Cgroup& cgroup : resources_.cgroups) {
    store::note_cgroup(folder, cgroup.path);
    isolation::create_cgroup(cgroup);
    if (cgroup.is_v2) cgroups_due_ = Clock::now();
    if (cgroup.cpus) enforcement_["cpus"] = "cgroup";
    if (cgroup.memory) enforcement_["memory"] = "cgroup";
  }
  resources_.view = {.memory = limits.memory,
                     .has_memory_cgroup = enforcement_.contains("memory"),
                     .has_cpu_cgroup = enforcement_.contains("cpus")};
  if (limits.cpus) resources_.view.cpu_quota = isolation::cpu_quota(*limits.cpus);
  if (limits.cpus && enforcement_.try_emplace("cpus", "affinity").second) pin_cpus(*limits.cpus);
  if (limits.memory && enforcement_.try_emplace("memory", "polling").second)
    memory_due_ = Clock::now();
  if (limits.disk) {
    enforcement_["disk"] = "polling";
    disk_due_ = Clock::now();
  }
}

void Limiter::pin_cpus(double cpus) {
  cpu_set_t ours;
  check(::sched_getaffinity(0, sizeof ours, &ours), "list this process's CPUs");
  const int available = CPU_COUNT(&ours);
  if (cpus < available && cpus > std::floor(cpus)) {
    fail(ErrorCode::unsupported,
         "a fraction of a CPU needs a cgroup, which this user may not make for CPUs; give a whole "
         "number, or see `sandfork doctor`");
  }
  // The first CPU differs between sandboxes, so that they do not all crowd CPU 0.
  int skipped = ::getpid() % available;
  int wanted = std::min(static_cast<int>(cpus), available);
  for (std::size_t cpu = 0; wanted > 0; cpu = (cpu + 1) % CPU_SETSIZE) {
    if (CPU_ISSET(cpu, &ours) == 0 || skipped-- > 0) continue;
    resources_.cpus.push_back(cpu);
    --wanted;
  }
}

std::vector<std::string> Limiter::notices() const {
  std::vector<std::string> notices;
  if (!resources_.cpus.empty())
    notices.emplace_back("with no cgroup for CPUs, the sandbox is pinned to that many instead");
  if (memory_due_)
    notices.emplace_back(
        "with no cgroup for memory, it is checked every 50 ms, and can overshoot its limit");
  return notices;
}

exec::WorkerLimits Limiter::worker_limits() const {
  // Over the disk limit, commands can still delete files, but cannot write to any.
  const bool is_over = limits_.disk && disk_used_ >= *limits_.disk;
  return {.file_size = is_over ? 0 : limits_.disk, .expendable = limits_.memory.has_value()};
}

std::uint64_t Limiter::memory_kills() const {
  for (const isolation::Cgroup& cgroup : resources_.cgroups) {
    if (cgroup.memory) return isolation::memory_kills(cgroup);
  }
  return memory_kills_;
}

std::uint64_t Limiter::free_bytes() const {
  struct statvfs status{};
  if (limits_.disk) check(::fstatvfs(folder_, &status), "measure the free disk");
  return status.f_bfree * status.f_frsize;
}

bool Limiter::may_be_over_disk() const {
  if (!limits_.disk) return false;
  if (is_disk_suspect_) return true;
  return disk_used_ + (free_at_last_check_ - std::min(free_at_last_check_, free_bytes())) >=
         *limits_.disk;
}

Deadline Limiter::next_check() const {
  Deadline next;
  for (const Deadline& due : {cgroups_due_, memory_due_, disk_due_}) {
    if (due && (!next || due < next)) next = due;
  }
  return next;
}

void Limiter::check_cgroups(bool at_once) {
  if (!cgroups_due_ || (!at_once && !has_passed(cgroups_due_))) return;
  cgroups_due_ = deadline_after(1s);
  for (const isolation::Cgroup& cgroup : resources_.cgroups)
    isolation::restore_cgroup_limits(cgroup);
}

void Limiter::check_memory(const std::optional<Procfs>& proc) {
  if (!limits_.memory || !has_passed(memory_due_)) return;
  const ScopeGuard reschedule([this, began = Clock::now()] { memory_due_ = next_after(began); });
  if (!proc) return;
  MemoryUse use{.bytes = resident_bytes(*proc)};
  if (use.bytes > *limits_.memory) use = measure_memory(*proc);
  if (use.bytes > *limits_.memory) {
    if (const Fd process = open_if_exists(proc->fd(), std::to_string(use.largest))) {
      signal_process(process, SIGKILL);
      ++memory_kills_;
    }
  }
  if (memory_usage_) isolation::show_memory_usage(memory_usage_, use.bytes);
}

bool Limiter::check_disk(const std::function<std::uint64_t()>& measure, bool at_once) {
  if (!limits_.disk || (!at_once && !has_passed(disk_due_))) return false;
  const Clock::time_point began = Clock::now();
  const std::uint64_t before = disk_used_;
  free_at_last_check_ = free_bytes();
  is_disk_suspect_ = false;
  try {
    disk_used_ = measure();
  } catch (const Error&) {
    // What cannot be measured, such as a tree that is too deep, must not escape the limit.
    if (disk_used_ <= *limits_.disk) log_current_error();
    disk_used_ = std::max(disk_used_, *limits_.disk + 1);
  }
  disk_due_ = next_after(began);
  return disk_used_ > *limits_.disk && disk_used_ > before;
}

}  // namespace sandfork::keeper
