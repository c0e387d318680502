// Real runtimes read a sandbox's limits. Which way they are enforced depends on the machine and on
// the user, and scripts/test-cgroup-v2 runs these tests in each setting of cgroup v2.
#include <stdexcept>

#include "base/hash/sha256.hpp"
#include "base/text/strings.hpp"
#include "support/support.hpp"

namespace sandfork::test {
namespace {

constexpr std::uint64_t kMebibyte = std::uint64_t{1} << 20U;
constexpr Limits kLimits{.cpus = 1, .memory = 512 * kMebibyte};

Sandbox create(const Limits& limits, const std::optional<SnapshotRef>& from = {}) {
  return create_sandbox({.provider = local(),
                         .from = from,
                         .network = NetworkPolicy{NetworkMode::deny_all},
                         .limits = limits});
}

/// Returns the first word of whichever of the files exists, since v1 and v2 name them differently.
std::string read_setting(const Sandbox& sandbox, const std::string& files) {
  const std::string text = sandbox.run("cd /sys/fs/cgroup && cat " + files).out;
  return text.substr(0, text.find_first_of(" \n"));
}

std::string memory_limit(const Sandbox& sandbox) {
  return read_setting(sandbox, "memory.max memory/memory.limit_in_bytes");
}

/// This program keeps 100 MB alive and makes 600 MB of garbage, so a heap sized for the host
/// outgrows the limit. It prints what Java's libraries see, and whether the virtual machine saw it
/// too.
constexpr const char* kJavaProgram = R"java(
public class Churn {
  public static void main(String[] arguments) {
    byte[][] live = new byte[1000][];
    for (int i = 0; i < 7000; i++) live[i % live.length] = new byte[100_000];
    var system = (com.sun.management.OperatingSystemMXBean)
        java.lang.management.ManagementFactory.getOperatingSystemMXBean();
    Runtime runtime = Runtime.getRuntime();
    System.out.println((system.getTotalMemorySize() >> 20) + " " + runtime.availableProcessors()
        + " " + (runtime.maxMemory() <= 256 << 20));
  }
})java";

/// This image has each version of Java that Debian offers, since they look for limits in different
/// ways. The store keeps it under a name for the next run, which may have no network.
Snapshot with_java() {
  const std::string install = R"sh(set -e
    sudo -E apt-get update -qq
    apt-get download -qq $(apt-cache pkgnames openjdk- | grep 'jre-headless$')
    for package in *.deb; do sudo dpkg --extract $package /; rm $package; done
    cat > Churn.java <<END)sh"s +
                              kJavaProgram + R"sh(
END
    set -- /usr/lib/jvm/java-[0-9][0-9]-*
    $1/bin/java -m jdk.compiler/com.sun.tools.javac.Main Churn.java)sh";
  const std::string name = "java." + digits_of(digest_of(install)).substr(0, 16);
  if (const auto kept = local().find_snapshot(name)) return *kept;
  const Sandbox sandbox = create_sandbox({.provider = local(), .trust_host_ca = true});
  const RunResult result = sandbox.run(install);
  if (!result.ok()) throw std::runtime_error("cannot install Java: " + result.err);
  return sandbox.snapshot({.name = name, .sync = true});
}

TEST(CgroupView, JavaFitsItsHeapToTheLimits) {
  const Sandbox sandbox = create(kLimits, with_java());
  if (sandbox.run("cd /sys/fs/cgroup && test -e memory.max && stat -fc %T .").out == "tmpfs\n")
    GTEST_SKIP() << "this process's cgroup cannot show limits to Java; see docs/guides/limits.md";
  const std::string versions =
      output_of(sandbox, "ls -d /usr/lib/jvm/java-[0-9][0-9]-* | cut -d- -f2");
  for (const std::string_view version : split(trimmed(versions), '\n')) {
    // By default the heap gets a quarter of the memory, which is too tight for Java 25.
    EXPECT_EQ(output_of(sandbox, "/usr/lib/jvm/java-" + std::string(version) +
                                     "-*/bin/java -XX:MaxRAMPercentage=50 Churn"),
              "512 1 true\n")
        << "Java " << version;
  }
}

TEST(CgroupView, NodeFitsItsHeapToALimitOnMemoryAlone) {
  EXPECT_EQ(output_of(create({.memory = kLimits.memory}),
                      {"node", "-p",
                       "[process.constrainedMemory() / 2 ** 20, "
                       " v8.getHeapStatistics().heap_size_limit < 2 ** 29].join()"}),
            "512,true\n");
}

TEST(CgroupView, TheLimitsAreShownAfterAForkARestoreARollbackAndARestart) {
  const auto expect_limits = [](const Sandbox& sandbox, std::uint64_t mebibytes) {
    EXPECT_EQ(memory_limit(sandbox), std::to_string(mebibytes * kMebibyte));
    // A pinned sandbox may be shown no quota, and a quota does not change `nproc`.
    if (output_of(sandbox, "nproc") == "1\n") return;
    EXPECT_EQ(read_setting(sandbox, "cpu.max cpu/cpu.cfs_quota_us"), "100000");
  };
  const Sandbox sandbox = create(kLimits);
  const Snapshot snapshot = sandbox.snapshot();
  expect_limits(sandbox, 512);
  expect_limits(sandbox.fork().at(0), 512);
  expect_limits(create({.memory = 64 * kMebibyte}, snapshot), 64);
  sandbox.rollback(snapshot);
  expect_limits(sandbox, 512);
  sandbox.stop();
  sandbox.start();
  expect_limits(sandbox, 512);
  local().delete_snapshot(snapshot);
}

TEST(CgroupView, TheMemoryInUseIsShown) {
  const Sandbox sandbox = create(kLimits);
  const auto used = [&] {
    return std::stoull(read_setting(sandbox, "memory.current memory/memory.usage_in_bytes"));
  };
  Process holder = sandbox.processes().start(
      {"python3", "-c", "import signal; held = b'x' * (150 << 20); signal.pause()"});
  EXPECT_TRUE(eventually([&] { return used() > 150 * kMebibyte; }));
  holder.kill();
  EXPECT_TRUE(eventually([&] { return used() < 100 * kMebibyte; }));
}

TEST(CgroupView, RootCanChangeNothingAndSeesNoOtherCgroup) {
  const Sandbox neighbour = create(kLimits);
  for (const Limits& limits : {kLimits, Limits{.memory = kLimits.memory}, Limits{.cpus = 1}}) {
    const Sandbox sandbox = create(limits);
    // Each line that this prints is a fault. A process outside the sandbox is listed as PID 0.
    EXPECT_EQ(output_of(sandbox, R"sh(cd /sys/fs/cgroup
      find . /proc/cgroups ! -type l -writable
      find . -mindepth 2 -type d; find . -name '*sandfork*'
      find . -name cgroup.procs -exec grep -Hx 0 {} +
      grep -v ':/$' /proc/self/cgroup
      cd /; umount -l /sys/fs/cgroup 2>/dev/null && echo unmounted
      mount -o remount,bind,rw /sys/fs/cgroup 2>/dev/null && echo remounted; true)sh",
                        {.user = "root"}),
              "");
    if (sandbox.usage().enforcement["memory"] != "polling") continue;
    // No file of the caller's cgroup shows through.
    EXPECT_EQ(output_of(sandbox, R"(find /sys/fs/cgroup -path '*memory*' -type f \
                                      -exec stat -fc %T {} + | sort -u)"),
              "tmpfs\n");
  }
}

TEST(CgroupView, ASandboxWithoutLimitsPaysForNoMount) {
  EXPECT_EQ(create({}).run("grep cgroup /proc/self/mountinfo").out, "");
}

}  // namespace
}  // namespace sandfork::test
