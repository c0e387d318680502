// Tests where cgroups are placed, on made-up hierarchies. The contract suite tests the machine's
// own.
#include "local/common/isolation/cgroup.hpp"

#include "support/support.hpp"

namespace sandfork::test {
namespace {

class CgroupPlan : public testing::Test {
 protected:
  void set_up(const std::string& memberships,
              const std::vector<std::array<std::string, 4>>& mounts) const {
    std::string table;
    for (const auto& [root, point, type, options] : mounts) {
      table += "1 0 0:1 " + root + " " + (dir / point).string() + " rw shared:1 - " + type +
               " none " + options + "\n";
    }
    write_host_file(dir / "cgroup", memberships);
    write_host_file(dir / "mountinfo", table);
  }

  void add_v2(const std::string& path, const std::string& enabled) const {
    for (const char* file : {"cgroup.procs", "cgroup.type"}) write_host_file(dir / path / file, "");
    if (!enabled.empty()) write_host_file(dir / path / "cgroup.subtree_control", enabled + "\n");
  }

  std::vector<std::string> plan() const {
    std::vector<std::string> found;
    for (const isolation::Cgroup& cgroup : isolation::plan_cgroups("new", 1, 1, dir.path())) {
      found.push_back(fs::path(cgroup.path).lexically_relative(dir.path()).string() +
                      (cgroup.cpus ? " cpus" : "") + (cgroup.memory ? " memory" : ""));
    }
    return found;
  }

  TempDir dir;
};

TEST_F(CgroupPlan, OnV1ItIsBelowOurOwnEvenInAContainer) {
  set_up("4:memory:/docker/a:b/job\n1:cpu,cpuacct:/\n0::/\n",
         {{"/", "cpuset", "cgroup", "rw,cpuset"},
          {"/", "cpu", "cgroup", "rw,cpu,cpuacct"},
          {"/docker/a:b", "memory", "cgroup", "rw,memory"}});
  fs::create_directories(dir / "cpu");
  fs::create_directories(dir / "memory/job");
  EXPECT_THAT(plan(), ElementsAre("cpu/new cpus", "memory/job/new memory"));
}

TEST_F(CgroupPlan, OnV2ItIsUnderTheNearestAncestorThatHasTheControllers) {
  set_up("0::/user/app/shell\n", {{"/", "v2", "cgroup2", "rw"}});
  for (const char* path : {"v2", "v2/user/app", "v2/user/app/shell"}) add_v2(path, "");
  EXPECT_THAT(plan(), IsEmpty());
  add_v2("v2/user", "cpu memory pids");
  EXPECT_THAT(plan(), ElementsAre("v2/user/new cpus memory"));
}

}  // namespace
}  // namespace sandfork::test
