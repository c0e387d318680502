// Tests the kernel checks of `sandfork doctor`, and the AppArmor profile that it suggests.
#include "local/client/doctor.hpp"

#include "support/support.hpp"

namespace sandfork::test {
namespace {

/// Has a fake /proc, since the tests cannot change the kernel's settings.
class Doctor : public testing::Test {
 protected:
  void SetUp() override {
    for (const char* kind : {"user", "mnt", "pid", "net", "ipc", "uts", "cgroup"}) {
      write_host_file(proc_ / "self/ns" / kind, "");
    }
    write_host_file(proc_ / "filesystems", "nodev\toverlay\n");
    set("kernel/osrelease", "5.15.0-generic");
    set("kernel/seccomp/actions_avail", "kill_process errno allow");
  }

  void set(const std::string& name, const std::string& value) const {
    write_host_file(proc_ / "sys" / name, value + "\n");
  }

  std::vector<std::string> fixes(bool is_root = false) const {
    std::vector<std::string> found;
    for (const Diagnosis& diagnosis : local_provider::diagnose_kernel(proc_.path(), is_root)) {
      if (diagnosis.verdict != Diagnosis::Verdict::ok) found.push_back(diagnosis.fix);
    }
    return found;
  }

 private:
  TempDir proc_;
};

TEST_F(Doctor, FindsNothingWrongWithAGoodKernel) { EXPECT_THAT(fixes(), IsEmpty()); }

TEST_F(Doctor, ComparesVersionsAsNumbers) {
  set("kernel/osrelease", "5.4.0");
  EXPECT_THAT(fixes(), ElementsAre(HasSubstr("5.15")));
  set("kernel/osrelease", "10.0-rc1");
  EXPECT_THAT(fixes(), IsEmpty());
}

TEST_F(Doctor, GivesUbuntuUsersAnAppArmorProfile) {
  set("kernel/apparmor_restrict_unprivileged_userns", "1");
  EXPECT_THAT(fixes(),
              ElementsAre(testing::AllOf(HasSubstr("sandfork-{keeper,image,store}"),
                                         HasSubstr("userns,"), HasSubstr("apparmor_parser"))));
  EXPECT_THAT(fixes(/*is_root=*/true), IsEmpty());
}

TEST(AppArmor, EachInstallationHasAProfileOfItsOwn) {
  EXPECT_EQ(local_provider::apparmor_profile("/usr/libexec/sandfork").name, "usr.libexec.sandfork");
  // AppArmor skips a file whose name starts with a dot.
  EXPECT_EQ(local_provider::apparmor_profile("/.venv/libexec/sandfork").name,
            "venv.libexec.sandfork");
}

TEST(AppArmor, NoPathCanBreakTheProfileOrTheCommandThatInstallsIt) {
  const auto profile = local_provider::apparmor_profile("/it's a/\"{*}/libexec/sandfork");
  EXPECT_EQ(profile.name, "it_s_a.____.libexec.sandfork");
  EXPECT_THAT(profile.text, HasSubstr(" \"/it?s a/???\?/libexec/sandfork/sandfork-{"));
}

TEST_F(Doctor, NamesTheSettingThatForbidsNamespaces) {
  set("kernel/unprivileged_userns_clone", "0");
  EXPECT_THAT(fixes(), ElementsAre("sudo sysctl -w kernel.unprivileged_userns_clone=1"));
  set("user/max_net_namespaces", "0");
  EXPECT_THAT(fixes(), ElementsAre("sudo sysctl -w user.max_net_namespaces=65536"));
}

}  // namespace
}  // namespace sandfork::test
