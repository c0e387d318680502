#include "local/common/isolation/cgroup_view.hpp"

#include <sys/mount.h>
#include <unistd.h>

#include <algorithm>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include <climits>

#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "base/text/strings.hpp"
#include "local/common/isolation/cgroup.hpp"

namespace sandfork::isolation {
namespace {

// These paths start at the staging area, a tmpfs, so the plain files need no mount of their own.
constexpr const char* kView = "sys/fs/cgroup";
constexpr const char* kPlain = "cgroup";

/// The contents of files, by name.
using Files = std::map<std::string, std::string>;

std::string below(const std::string& folder, std::string_view name) {
  return folder + "/" + std::string(name);
}

void write_files(const std::string& folder, const Files& files) {
  for (const auto& [name, text] : files) {
    const std::string path = below(folder, name);
    const Fd file = open_at(AT_FDCWD, path, {.flags = O_WRONLY | O_CREAT, .mode = 0444});
    write_all(file.get(), text.empty() ? text : text + "\n", path);
  }
}

Fd make_usage_file(const std::string& path) {
  Fd file = open_at(AT_FDCWD, path, {.flags = O_WRONLY | O_CREAT, .mode = 0444});
  show_memory_usage(file, 0);
  return file;
}

void cover(const std::string& target, const std::string& source) {
  check(::mount(source.c_str(), target.c_str(), nullptr, MS_BIND, nullptr), "mount", target);
}

/// Makes the topmost mount at `path` read-only, and the mounts inside it too.
void make_read_only(const char* path) {
  mount_attr attributes{};
  attributes.attr_set =
      MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC;
  check(::mount_setattr(AT_FDCWD, path, AT_RECURSIVE, &attributes, sizeof attributes), "protect",
        path);
}

/// Mounts a hierarchy with our own cgroup at its top. `MS_RDONLY` is not passed, since it could
/// make the hierarchy read-only for the host too.
void mount_hierarchy(const char* type, const std::string& target, const std::string& controllers) {
  check(::mount("cgroup", target.c_str(), type, 0, controllers.c_str()), "mount", "/" + target);
}

bool has_controller(std::string_view hierarchy, std::string_view controller) {
  return std::ranges::count(split(hierarchy, ','), controller) > 0;
}

/// Returns the v1 hierarchies that Java requires, each named by its controllers, such as
/// `cpu,cpuacct`. It returns none if v2 has both controllers that we use.
std::vector<std::string> find_v1_hierarchies() {
  std::vector<std::string> found;
  bool is_in_use = false;
  const std::string memberships = read_or_empty("proc/self/cgroup");
  for (const std::string_view line : split(memberships, '\n')) {
    const auto fields = split(line, ':');  // NUMBER:CONTROLLERS:PATH
    if (fields.size() < 3) continue;
    const auto has = std::bind_front(has_controller, fields[1]);
    const bool limits = has("memory") || has("cpu");
    if (limits || has("cpuacct") || has("cpuset")) found.emplace_back(fields[1]);
    is_in_use = is_in_use || limits;
  }
  if (!is_in_use) found.clear();
  return found;
}

Files v1_memory_files(const CgroupView& view) {
  // The kernel shows this number where there is no limit.
  const std::string most = std::to_string(LONG_MAX - (LONG_MAX % ::getpagesize()));
  const std::string limit = view.memory ? std::to_string(*view.memory) : most;
  return {{"memory.limit_in_bytes", limit},
          {"memory.soft_limit_in_bytes", most},
          {"memory.use_hierarchy", "1"},
          {"memory.stat", "hierarchical_memory_limit " + limit + "\ntotal_inactive_file 0"}};
}

Files v1_cpu_files(const CgroupView& view) {
  return {{"cpu.cfs_quota_us", std::to_string(view.cpu_quota.value_or(-1))},
          {"cpu.cfs_period_us", std::to_string(kCpuPeriod)},
          {"cpu.shares", "1024"}};
}

/// Returns whether the sandbox has its own cgroup in that hierarchy. If not, it writes plain files.
bool prepare_v1_folder(const CgroupView& view, const std::string& hierarchy) {
  const std::string folder = below(kPlain, hierarchy);
  check(::mkdir(folder.c_str(), 0555), "make", folder);
  for (const std::string_view controller : split(hierarchy, ',')) {
    const std::string link = below(kPlain, controller);
    if (link != folder) check(::symlink(hierarchy.c_str(), link.c_str()), "make", link);
  }
  const bool is_memory = has_controller(hierarchy, "memory");
  const bool is_cpu = has_controller(hierarchy, "cpu");
  if ((is_memory && view.has_memory_cgroup) || (is_cpu && view.has_cpu_cgroup)) return true;
  if (is_memory) write_files(folder, v1_memory_files(view));
  if (is_cpu) write_files(folder, v1_cpu_files(view));
  return false;
}

Fd mount_v1(const CgroupView& view, const std::vector<std::string>& hierarchies) {
  std::vector<std::string> own;
  std::vector<std::string> callers;
  for (const std::string& hierarchy : hierarchies)
    (prepare_v1_folder(view, hierarchy) ? own : callers).push_back(hierarchy);
  // The second round covers the mounts of the first.
  for (const auto* round : {&callers, &own}) {
    cover(kView, kPlain);
    for (const std::string& hierarchy : *round)
      mount_hierarchy("cgroup", below(kView, hierarchy), hierarchy);
    make_read_only(kView);
  }
  const std::string memory = below(kPlain, "memory");
  if (!view.memory || view.has_memory_cgroup || !stat_at(AT_FDCWD, memory)) return {};
  return make_usage_file(below(memory, "memory.usage_in_bytes"));
}

Files v2_files(const CgroupView& view) {
  const std::string quota = view.cpu_quota ? std::to_string(*view.cpu_quota) : "max";
  return {{"cgroup.controllers", "cpu memory"},
          {"cpu.max", quota + " " + std::to_string(kCpuPeriod)},
          {"cpu.weight", "100"},
          {"memory.max", view.memory ? std::to_string(*view.memory) : "max"},
          {"memory.high", "max"},
          {"memory.swap.max", "0"},
          {"memory.stat", "inactive_file 0"}};
}

/// Java ignores every limit unless both controllers are listed. Its older releases look in
/// /proc/cgroups, where recent kernels list only those that were built with support for v1.
void list_v2_controllers() {
  write_files(".", {{"cgroups",
                     "#subsys_name\thierarchy\tnum_cgroups\tenabled\n"
                     "cpuset\t0\t1\t1\ncpu\t0\t1\t1\ncpuacct\t0\t1\t1\nmemory\t0\t1\t1"}});
  if (!stat_at(AT_FDCWD, "proc/cgroups")) return;
  cover("proc/cgroups", "cgroups");
  make_read_only("proc/cgroups");
}

/// .NET and recent releases of Java also ask `statfs` whether the folder is on cgroup v2, so it is
/// best to cover each file and leave the folder. That works only if the cgroup has a file to show
/// the limit in, and no child cgroup whose name must be hidden.
void cover_callers_v2_cgroup() {
  const Fd cgroup = open_dir(AT_FDCWD, kView);
  const bool has_children = stat_of(cgroup.get()).st_nlink > 2;
  if (has_children || !stat_at(cgroup.get(), "memory.max")) {
    make_read_only(kView);
    cover(kView, kPlain);
    return;
  }
  write_files(".", {{"empty", ""}});
  for (const std::string& name : list_dir(cgroup.get())) {
    const std::string plain = below(kPlain, name);
    cover(below(kView, name), stat_at(AT_FDCWD, plain) ? plain : "empty");
  }
}

Fd mount_v2(const CgroupView& view) {
  mount_hierarchy("cgroup2", kView, "");
  list_v2_controllers();
  Fd usage;
  if (view.memory && !view.has_memory_cgroup) {
    write_files(kPlain, v2_files(view));
    usage = make_usage_file(below(kPlain, "memory.current"));
    cover_callers_v2_cgroup();
  } else if (!view.has_memory_cgroup || !view.has_cpu_cgroup) {
    const std::string name = "cgroup.controllers";
    write_files(kPlain, {{name, v2_files(view).at(name)}});
    cover(below(kView, name), below(kPlain, name));
  }
  make_read_only(kView);
  return usage;
}

}  // namespace

Fd mount_cgroup_view(const CgroupView& view) {
  // Every runtime asks the kernel which CPUs it may use, so pinning needs no files.
  if (!view.memory && !view.has_cpu_cgroup) return {};
  check(::mkdir(kPlain, 0755), "make", kPlain);
  const std::vector<std::string> hierarchies = find_v1_hierarchies();
  return hierarchies.empty() ? mount_v2(view) : mount_v1(view, hierarchies);
}

void show_memory_usage(const Fd& file, std::uint64_t bytes) {
  // Writing before truncating means that a reader always finds a whole number on the first line.
  const std::string text = std::to_string(bytes) + "\n";
  const auto size = check(::pwrite(file.get(), text.data(), text.size(), 0), "show the memory use");
  check(::ftruncate(file.get(), size), "show the memory use");
}

}  // namespace sandfork::isolation
