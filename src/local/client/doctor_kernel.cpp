#include <utility>

#include "api/home.hpp"
#include "base/sys/files.hpp"
#include "base/text/strings.hpp"
#include "local/client/apparmor.hpp"
#include "local/client/doctor.hpp"
#include "local/client/host.hpp"

namespace sandfork::local_provider {
namespace {

using enum Diagnosis::Verdict;

std::string read_text(const std::string& path) { return read_file(AT_FDCWD, path).value_or(""); }

std::string setting(const std::string& proc, const std::string& name) {
  const std::string text = read_text(proc + "/sys/" + name);
  return text.substr(0, text.find('\n'));
}

Diagnosis check_version(const std::string& proc) {
  const std::string release = setting(proc, "kernel/osrelease");
  const auto parts = split(std::string_view(release).substr(0, release.find('-')), '.');
  const auto number = [&](std::size_t at) {
    return at < parts.size() ? parse_number<int>(parts[at]).value_or(0) : 0;
  };
  if (std::pair(number(0), number(1)) >= std::pair(5, 15))
    return {"kernel", ok, "Linux " + release};
  return {"kernel", failed, "Linux " + release, "use Linux 5.15 or newer"};
}

Diagnosis check_namespaces(const std::string& proc, bool is_root) {
  for (const std::string kind : {"user", "mnt", "pid", "net", "ipc", "uts", "cgroup"}) {
    if (!stat_at(AT_FDCWD, std::string(proc).append("/self/ns/").append(kind))) {
      return {"namespaces", failed, "the kernel has no " + kind + " namespaces",
              "use a kernel that has them, such as Debian's or Ubuntu's"};
    }
    const std::string name = "max_" + kind + "_namespaces";
    if (setting(proc, "user/" + name) == "0") {
      return {"namespaces", failed, "user." + name + " is 0",
              "sudo sysctl -w user." + name + "=65536"};
    }
  }
  if (!is_root && setting(proc, "kernel/unprivileged_userns_clone") == "0") {
    return {"namespaces", failed, "only root may make user namespaces",
            "sudo sysctl -w kernel.unprivileged_userns_clone=1"};
  }
  return {"namespaces", ok, "user, mount, PID, network, IPC, UTS and cgroup"};
}

Diagnosis check_apparmor(const std::string& proc, bool is_root) {
  if (is_root || setting(proc, "kernel/apparmor_restrict_unprivileged_userns") != "1") {
    return {"apparmor", ok, "no limit on user namespaces"};
  }
  const AppArmorProfile profile = apparmor_profile(helper_folder());
  const std::string path = "/etc/apparmor.d/" + profile.name;
  if (read_text(path).find(profile.text) != std::string::npos) {
    return {"apparmor", ok, path + " lets sandfork make user namespaces"};
  }
  return {"apparmor", failed, "AppArmor keeps user namespaces from programs that have no profile",
          "echo '" + profile.text + "' | sudo tee " + path + " && sudo apparmor_parser -r " + path};
}

Diagnosis check_overlay(const std::string& proc) {
  if (read_text(proc + "/filesystems").find("\toverlay\n") != std::string::npos) {
    return {"overlayfs", ok, "available"};
  }
  return {"overlayfs", warning, "not loaded; the kernel may load it when it is first needed",
          "sudo modprobe overlay"};
}

Diagnosis check_seccomp(const std::string& proc) {
  if (setting(proc, "kernel/seccomp/actions_avail").find("errno") == std::string::npos) {
    return {"seccomp", failed, "the kernel has no seccomp filters",
            "use a kernel built with CONFIG_SECCOMP_FILTER"};
  }
  if (read_text(proc + "/self/status").find("NoNewPrivs:\t1") != std::string::npos) {
    return {"seccomp", warning, "this process has no_new_privs, which breaks newuidmap and sudo",
            "start sandfork from a shell or service without NoNewPrivileges"};
  }
  return {"seccomp", ok, "filters are available"};
}

Diagnosis check_ptrace(const std::string& proc) {
  if (setting(proc, "kernel/yama/ptrace_scope") != "3")
    return {"ptrace", ok, "sandboxes can be frozen"};
  return {"ptrace", failed,
          "kernel.yama.ptrace_scope is 3, so running sandboxes cannot be paused or snapshotted",
          "set it to 2 or lower in /etc/sysctl.d, and restart the machine"};
}

}  // namespace

std::vector<Diagnosis> diagnose_kernel(const std::string& proc, bool is_root) {
  return {check_version(proc),           check_namespaces(proc, is_root),
          check_apparmor(proc, is_root), check_overlay(proc),
          check_seccomp(proc),           check_ptrace(proc)};
}

}  // namespace sandfork::local_provider
