#include "local/client/doctor.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include <sandfork/sandfork.hpp>

#include "api/home.hpp"
#include "base/errors.hpp"
#include "base/ids.hpp"
#include "base/log.hpp"
#include "base/sys/files.hpp"
#include "base/sys/process.hpp"
#include "base/sys/user_name.hpp"
#include "base/text/quantities.hpp"
#include "base/text/strings.hpp"
#include "local/client/host.hpp"
#include "local/common/isolation/cgroup.hpp"
#include "local/common/store/default_image.hpp"
#include "local/common/store/store.hpp"

namespace sandfork::local_provider {
namespace {

using enum Diagnosis::Verdict;

/// For a check that throws. Our messages give the cause, a semicolon, and the way out.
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

}  // namespace sandfork::local_provider
