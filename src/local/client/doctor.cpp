#include "local/client/doctor.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include <sandfork/sandfork.hpp>

#include "api/home.hpp"
#include "base/errors.hpp"
#include "base/ids.hpp"
#include "base/log.hpp"
#include "base/sys/files.hpp"
#include "base/sys/process.hpp"
#include "base/sys/subordinate_ids.hpp"
#include "base/text/quantities.hpp"
#include "base/text/strings.hpp"
#include "local/common/isolation/cgroup.hpp"
#include "local/common/store/default_image.hpp"
#include "local/common/store/store.hpp"

namespace sandfork::local_provider {
namespace {

using enum Diagnosis::Verdict;

/// Runs a check that throws, and shows its message in two columns: "what happened; what to do".
Diagnosis attempt(const std::string& id, const std::function<std::string()>& check,
                  const std::string& general_fix = {}) {
  try {
    return {id, ok, check()};
  } catch (const Error& error) {
    const std::string message = error.what();
    const std::size_t end = message.find("; ");
    const bool has_fix = end != std::string::npos && general_fix.empty();
    return {id, failed, message.substr(0, end), has_fix ? message.substr(end + 2) : general_fix};
  }
}

std::string check_id_range() {
  const IdRange range = isolation::callers_id_range(own_user_name());
  return "65536 ids from " + std::to_string(range.first_uid);
}

std::string check_id_programs() {
  if (::geteuid() == 0) return "not needed by root";
  if (!find_program("newuidmap") || !find_program("newgidmap")) {
    fail(ErrorCode::unsupported, "not installed; sudo apt-get install uidmap");
  }
  return "newuidmap and newgidmap are installed";
}

std::string check_helpers() {
  for (const char* name :
       {"sandfork-keeper", "sandfork-init", "sandfork-image", "sandfork-relay", "sandfork-store"}) {
    const std::string path = helper_folder() + "/" + name;
    if (::access(path.c_str(), X_OK) != 0) {
      fail(ErrorCode::not_found, quote(path) + " is missing; build or install sandfork again");
    }
  }
  return printable(helper_folder());
}

std::string check_store(const std::string& home) {
  std::string nearest = home;
  while (!stat_at(AT_FDCWD, nearest)) nearest = split_path(nearest).parent;
  if (::access(nearest.c_str(), W_OK) != 0) {
    fail(ErrorCode::permission,
         quote(nearest) + " is not writable; set SANDFORK_HOME to a folder of your own");
  }
  store::require_usable_filesystem(open_dir(AT_FDCWD, nearest).get(), nearest);
  return printable(home);
}

Diagnosis check_image_tools() {
  if (find_program("mmdebstrap") && ::access(images::kDebianKeyring, R_OK) == 0) {
    return {"mmdebstrap", ok, "the default image can be built"};
  }
  return {"mmdebstrap", warning, "the default image cannot be built",
          "sudo apt-get install mmdebstrap debian-archive-keyring"};
}

Diagnosis check_tool(const std::string& name, const std::string& purpose) {
  if (find_program(name)) return {name, ok, purpose};
  return {name, warning, "not found, and it " + purpose, "sudo apt-get install " + name};
}

Diagnosis check_node_source() {
  if (images::available_node_source() == images::NodeSource::conda_forge) {
    return {"micromamba", ok, "the default image gets Node.js 24"};
  }
  return {"micromamba", warning, "not found, so the default image gets Debian's Node.js",
          images::kHowToGetNode24};
}

Diagnosis check_cgroups() {
  std::size_t limits = 0;
  for (const isolation::Cgroup& cgroup : isolation::plan_cgroups("doctor", 1, 1))
    limits += (cgroup.cpus ? 1U : 0U) + (cgroup.memory ? 1U : 0U);
  if (limits == 2) return {"cgroups", ok, "the kernel enforces limits on CPUs and memory"};
  return {"cgroups", warning,
          "this user cannot make all the cgroups for --cpus and --memory, so weaker means are used",
          "on cgroup v2, run under `systemd-run --user --scope -p Delegate=yes`; if that is not "
          "enough, set `Delegate=cpu memory pids` for user@.service"};
}

std::string tar_of_one_empty_file() {
  std::string tar(1536, '\0');  // A header, and the two empty blocks that end a tar.
  tar[0] = 'f';
  tar.replace(148, 3, "546");  // The checksum, in octal: that of the name and of eight spaces.
  return tar;
}

std::string with_a_sandbox(const std::string& home, NetworkMode mode,
                           std::string (*try_out)(const Sandbox&)) {
  const Fd tar = own(::memfd_create("image.tar", MFD_CLOEXEC), "make a file in memory");
  write_all(tar.get(), tar_of_one_empty_file(), "an image");
  const Provider provider = local({.home = home});
  const Image image = provider.import_image(proc_path(tar.get()), random_id("doctor") + ":0");
  const ScopeGuard delete_image([&] { provider.delete_image(image.id); });

  return try_out(create_sandbox({.provider = provider, .image = image.id, .network = {{mode}}}));
}

std::string describe_log(const std::string& home) {
  const auto log = stat_at(AT_FDCWD, log_path(home));
  if (!log || log->st_size == 0) return "failures of background work would go to " + log_path(home);
  return "failures of background work are in " + log_path(home) + ", last written at " +
         format_time(std::chrono::system_clock::from_time_t(log->st_mtime));
}

std::string try_forking(const Sandbox& sandbox) {
  sandbox.files().write("probe", "saved");
  if (sandbox.fork().at(0).files().read("probe") != "saved") {
    fail(ErrorCode::internal, "a fork lacks its source's file");
  }
  return "created, forked and destroyed one";
}

std::string try_the_relay(const Sandbox& sandbox) {
  sandbox.ports().expose(1, {.until_stop = true});
  return "nftables has TPROXY, and the relay starts";
}

std::string setting(const std::string& proc, const std::string& name) {
  const std::string text = read_or_empty(proc + "/sys/" + name);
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
  if (read_or_empty(path).find(profile.text) != std::string::npos) {
    return {"apparmor", ok, path + " lets sandfork make user namespaces"};
  }
  return {"apparmor", failed, "AppArmor keeps user namespaces from programs that have no profile",
          "echo '" + profile.text + "' | sudo tee " + path + " && sudo apparmor_parser -r " + path};
}

Diagnosis check_overlay(const std::string& proc) {
  if (read_or_empty(proc + "/filesystems").find("\toverlay\n") != std::string::npos) {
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
  if (read_or_empty(proc + "/self/status").find("NoNewPrivs:\t1") != std::string::npos) {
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

std::string with_only(std::string text, std::string_view punctuation, char otherwise) {
  std::ranges::replace_if(
      text, [&](const char& each) { return !is_alphanumeric({&each, 1}, punctuation); }, otherwise);
  return text;
}

}  // namespace

std::vector<Diagnosis> diagnose_host(const std::string& home) {
  std::vector<Diagnosis> found = diagnose_kernel("/proc", ::geteuid() == 0);
  found.push_back(attempt("id-range", check_id_range));
  found.push_back(attempt("uidmap", check_id_programs));
  found.push_back(attempt("helpers", check_helpers));
  found.push_back(attempt("store", [&] { return check_store(home); }));
  found.push_back({"log", ok, describe_log(home)});
  found.push_back(check_cgroups());
  found.push_back(check_image_tools());
  found.push_back(check_node_source());
  found.push_back(check_tool("skopeo", "pulls and pushes images"));
  found.push_back(check_tool("buildah", "builds Dockerfiles"));
  if (std::ranges::count(found, failed, &Diagnosis::verdict) == 0) {
    found.push_back(attempt(
        "sandbox", [&] { return with_a_sandbox(home, NetworkMode::deny_all, try_forking); },
        "inside a container, allow it user namespaces, mounts and an unmasked /proc, and put "
        "SANDFORK_HOME on a volume; otherwise `dmesg` may say what the kernel refused"));
  }
  if (found.back().id == "sandbox" && found.back().verdict == ok) {
    found.push_back(attempt(
        "network", [&] { return with_a_sandbox(home, NetworkMode::allow_all, try_the_relay); }));
  }
  return found;
}

std::vector<Diagnosis> diagnose_kernel(const std::string& proc, bool is_root) {
  return {check_version(proc),           check_namespaces(proc, is_root),
          check_apparmor(proc, is_root), check_overlay(proc),
          check_seccomp(proc),           check_ptrace(proc)};
}

AppArmorProfile apparmor_profile(const std::string& helpers) {
  std::string name = with_only(replace_all(helpers, "/", "."), ".-", '_');
  name.erase(0, name.find_first_not_of(".-_"));
  // `?` matches any byte, and so stands for those that mean something to AppArmor or to a shell.
  const std::string programs = with_only(helpers, "/.-_+ ", '?') + "/sandfork-{keeper,image,store}";
  return {name, "abi <abi/4.0>, profile " + name + " \"" + programs +
                    "\" flags=(unconfined) { userns, }"};
}

}  // namespace sandfork::local_provider
