#include "local/common/isolation/cgroup.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <thread>

#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "base/sys/procfs.hpp"
#include "base/text/strings.hpp"
#include "base/wait.hpp"

namespace sandfork::isolation {
namespace {

bool lists(std::string_view list, char separator, std::string_view item) {
  return std::ranges::count(split(list.substr(0, list.find('\n')), separator), item) > 0;
}

bool is_writable(const std::string& path) { return ::access(path.c_str(), W_OK) == 0; }

/// A hierarchy's mount point, and the folder in it of the cgroup that we are in.
struct CgroupLocation {
  std::string top;
  std::string own;
};

/// Finds our cgroup in the v1 hierarchy of `controller`, or in v2's if `controller` is empty.
std::optional<CgroupLocation> locate_cgroup(const std::string& self, std::string_view controller) {
  const std::string memberships = read_or_empty(self + "/cgroup");
  std::optional<std::string> own;
  for (const std::string_view line : split(memberships, '\n')) {
    const auto fields = split(line, ':');  // NUMBER:CONTROLLERS:PATH
    if (fields.size() >= 3 && lists(fields[1], ',', controller))
      own.emplace(fields[2].begin(), line.end());
  }
  const std::string mounts = own ? read_or_empty(self + "/mountinfo") : "";
  for (const std::string_view line : split(mounts, '\n')) {
    const auto fields = split(line, ' ');  // ID PARENT DEVICE ROOT POINT ... TYPE SOURCE OPTIONS
    if (!own || fields.size() < 10) continue;
    const std::string_view type = fields[fields.size() - 3];
    const bool is_it = controller.empty()
                           ? type == "cgroup2"
                           : type == "cgroup" && lists(fields.back(), ',', controller);
    const std::string root(fields[3] == "/" ? "" : fields[3]);
    if (!is_it || !(*own + "/").starts_with(root + "/")) continue;
    const std::string below = own->substr(root.size());
    return CgroupLocation{std::string(fields[4]),
                          std::string(fields[4]) + (below == "/" ? "" : below)};
  }
  return std::nullopt;
}

/// Enables a controller from the top of the hierarchy down, as far as we may. The kernel refuses in
/// a cgroup that holds processes. Returns whether the children of `parent` have the controller.
// NOLINTNEXTLINE(misc-no-recursion): it ends at the top of the hierarchy.
bool enable_for_children(const std::string& parent, const std::string& controller) {
  const std::string control = parent + "/cgroup.subtree_control";
  if (lists(read_or_empty(control), ' ', controller)) return true;
  if (!is_writable(control)) return false;
  enable_for_children(split_path(parent).parent, controller);
  succeeds([&] { write_setting(control, "+" + controller); });
  return lists(read_or_empty(control), ' ', controller);
}

std::vector<std::string> controllers_of(const Cgroup& cgroup) {
  std::vector<std::string> controllers;
  if (cgroup.cpus) controllers.emplace_back("cpu");
  if (cgroup.memory) controllers.emplace_back("memory");
  return controllers;
}

/// Returns the nearest ancestor of our cgroup that can have children with those controllers. On v2,
/// a cgroup that holds processes, as ours does, can have no limited children.
std::optional<std::string> find_v2_parent(const CgroupLocation& location,
                                          const std::vector<std::string>& controllers) {
  for (std::string parent = location.own;; parent = split_path(parent).parent) {
    // Only the root cgroup has no `cgroup.type`, and the rule does not apply to it.
    const bool holds_us = parent == location.own && stat_at(AT_FDCWD, parent + "/cgroup.type");
    if (!holds_us && is_writable(parent) && is_writable(parent + "/cgroup.procs") &&
        std::ranges::all_of(controllers, std::bind_front(enable_for_children, parent))) {
      return parent;
    }
    if (parent.size() <= location.top.size()) return std::nullopt;
  }
}

/// Plans a cgroup with all the limits of `wanted` that v2 can take, since a process has only one.
std::optional<Cgroup> plan_v2(const CgroupLocation& location, const Cgroup& wanted) {
  for (Cgroup cgroup :
       {wanted, {wanted.path, true, {}, wanted.memory}, {wanted.path, true, wanted.cpus, {}}}) {
    const std::vector<std::string> controllers = controllers_of(cgroup);
    if (controllers.empty()) continue;
    if (const auto parent = find_v2_parent(location, controllers)) {
      cgroup.path.insert(0, *parent + "/");
      return cgroup;
    }
  }
  return std::nullopt;
}

void set(const Cgroup& cgroup, const std::string& file, const std::string& value) {
  write_setting(cgroup.path + "/" + file, value);
}

void limit_cpus(const Cgroup& cgroup, double cpus) {
  set(cgroup, cgroup.is_v2 ? "cpu.max" : "cpu.cfs_quota_us", std::to_string(cpu_quota(cpus)));
}

void limit_memory(const Cgroup& cgroup, std::uint64_t bytes) {
  const std::string limit = std::to_string(bytes);
  set(cgroup, cgroup.is_v2 ? "memory.max" : "memory.limit_in_bytes", limit);
  if (!cgroup.is_v2) {
    set(cgroup, "memory.swappiness", "0");
    // This setting is inherited, and a parent may have chosen to hang instead of killing.
    set(cgroup, "memory.oom_control", "0");
  }
  const std::string swap = cgroup.is_v2 ? "memory.swap.max" : "memory.memsw.limit_in_bytes";
  if (stat_at(AT_FDCWD, cgroup.path + "/" + swap)) set(cgroup, swap, cgroup.is_v2 ? "0" : limit);
}

}  // namespace

std::int64_t cpu_quota(double cpus) { return std::lround(cpus * kCpuPeriod); }

std::vector<Cgroup> plan_cgroups(const std::string& name, std::optional<double> cpus,
                                 std::optional<std::uint64_t> memory, const std::string& self) {
  std::vector<Cgroup> plan;
  const auto plan_v1 = [&](const char* controller, Cgroup cgroup) {
    const auto location = locate_cgroup(self, controller);
    if (location && is_writable(location->own)) {
      cgroup.path = location->own + "/" + name;
      plan.push_back(cgroup);
    }
    return location.has_value();
  };
  // A controller that is mounted on v1 is not available on v2.
  if (cpus && plan_v1("cpu", {.cpus = cpus})) cpus.reset();
  if (memory && plan_v1("memory", {.memory = memory})) memory.reset();
  if (const auto location = cpus || memory ? locate_cgroup(self, "") : std::nullopt) {
    if (const auto cgroup = plan_v2(*location, {name, true, cpus, memory})) plan.push_back(*cgroup);
  }
  return plan;
}

void create_cgroup(const Cgroup& cgroup) {
  check_unless(EEXIST, ::mkdir(cgroup.path.c_str(), 0755), "make the cgroup", cgroup.path);
  if (cgroup.cpus) limit_cpus(cgroup, *cgroup.cpus);
  if (cgroup.memory) limit_memory(cgroup, *cgroup.memory);
}

void restore_cgroup_limits(const Cgroup& cgroup) {
  if (!cgroup.is_v2) return;
  bool has_lapsed = false;
  for (const std::string& controller : controllers_of(cgroup)) {
    // Turning a controller off removes its file, and turning it on again leaves no limit.
    const std::string limit = read_or_empty(cgroup.path + "/" + controller + ".max");
    if (!limit.empty() && !limit.starts_with("max")) continue;
    if (!enable_for_children(split_path(cgroup.path).parent, controller)) {
      fail(ErrorCode::unsupported,
           "the host has turned off the " + controller + " controller of " + quote(cgroup.path) +
               ", so the sandbox's limit no longer holds; stop and start it");
    }
    has_lapsed = true;
  }
  if (has_lapsed) create_cgroup(cgroup);  // This comes last, since it needs all the controllers.
}

// On v1, a thread that moves itself avoids a lock that takes milliseconds.
void join_cgroup(const Cgroup& cgroup) {
  set(cgroup, cgroup.is_v2 ? "cgroup.procs" : "tasks", "0");
}

std::uint64_t memory_kills(const Cgroup& cgroup) {
  const std::string events =
      read_or_empty(cgroup.path + (cgroup.is_v2 ? "/memory.events" : "/memory.oom_control"));
  return parse_number<std::uint64_t>(value_of(events, "oom_kill")).value_or(0);
}

void remove_cgroup(const std::string& path) {
  const Deadline deadline = deadline_after(2s);
  while (::rmdir(path.c_str()) < 0 && errno != ENOENT) {
    if (errno != EBUSY || has_passed(deadline)) fail_errno("remove the cgroup", path);
    std::this_thread::sleep_for(1ms);
  }
}

}  // namespace sandfork::isolation
