#include "exec/workers/initial_files.hpp"

#include <algorithm>

#include "base/errors.hpp"
#include "base/net/certificates.hpp"
#include "base/sys/atomic_write.hpp"
#include "base/sys/files.hpp"
#include "exec/workers/account.hpp"

namespace sandfork::exec {
namespace {

constexpr mode_t kSharedDirectory = 01777;

void ensure_shared_directory(const std::string& path) {
  const Fd dir = make_dirs(AT_FDCWD, path);
  if ((stat_of(dir.get()).st_mode & ALLPERMS) == kSharedDirectory) return;
  check(::chmod(path.c_str(), kSharedDirectory), "set the mode of", path);
}

/// Returns the content of a regular file, and an empty text for anything else.
std::string read_if_regular(const std::string& path) {
  const auto status = stat_at(AT_FDCWD, path);
  return status && S_ISREG(status->st_mode) ? read_or_empty(path) : "";
}

/// Writes a file unless it has that content, so that a sandbox differs little from its image.
void ensure_file(const std::string& path, const std::string& content) {
  if (read_if_regular(path) == content) return;
  const auto [parent, name] = split_path(path);
  const Fd dir = make_dirs(AT_FDCWD, parent, {.resolve = RESOLVE_NO_MAGICLINKS});
  replace_file(dir.get(), name, content);
}

/// Without entries in /etc/hosts, `sudo` complains and servers fail to bind to `localhost`.
void ensure_host_names() {
  std::string hosts = read_if_regular("/etc/hosts");
  const std::string own_line = "127.0.1.1\t" + std::string(kHostname) + "\n";
  if (hosts.find(own_line) != std::string::npos) return;

  if (!hosts.empty() && !hosts.ends_with('\n')) hosts += '\n';
  if (hosts.find("localhost") == std::string::npos) {
    hosts += "127.0.0.1\tlocalhost\n::1\tlocalhost\n";
  }
  ensure_file("/etc/hosts", hosts + own_line);
}

/// Appends to a bundle the certificates that it lacks, and returns them.
std::string add_certificates(const std::string& path, const std::string& certificates) {
  // A bundle is often a symlink, so write to its target.
  const Fd file = open_if_exists(AT_FDCWD, path, {O_PATH, 0, RESOLVE_NO_MAGICLINKS});
  const std::string target =
      file ? read_link(AT_FDCWD, proc_path(file.get())).value_or(path) : path;
  std::string bundle = read_if_regular(target);
  const auto present = certificates_in(bundle);
  std::string missing;
  for (const std::string& certificate : certificates_in(certificates)) {
    if (!present.contains(certificate)) missing += certificate;
  }
  if (!bundle.empty() && !bundle.ends_with('\n')) bundle += '\n';
  if (!missing.empty())
    ensure_file(target,
                bundle.append(kHostCertificatesBegin).append(missing).append(kHostCertificatesEnd));
  return missing;
}

/// Returns the bundles that must have the host's certificates.
std::vector<std::string> bundles_in_use() {
  // The environment variables name the first bundle, so it is created if it is missing.
  std::vector<std::string> bundles{kCertificateBundles[0]};
  for (const char* bundle : std::span(kCertificateBundles).subspan(1)) {
    if (stat_at(AT_FDCWD, bundle)) bundles.emplace_back(bundle);
  }
  return bundles;
}

bool bundles_have(const std::vector<std::uint64_t>& hashes) {
  std::optional<Stat> last;
  return std::ranges::all_of(bundles_in_use(), [&](const std::string& bundle) {
    Fd file =
        try_open(AT_FDCWD, bundle, {O_RDONLY | O_NONBLOCK | O_NOCTTY, 0, RESOLVE_NO_MAGICLINKS});
    if (!file) return false;
    // The other bundles are often symlinks to the first.
    const auto before = std::exchange(last, stat_of(file.get()));
    if (before && same_file(*before, *last)) return true;
    return S_ISREG(last->st_mode) && has_certificates(std::move(file), hashes);
  });
}

void add_to_bundles(const std::string& certificates) {
  for (const std::string& bundle : bundles_in_use()) {
    const std::string added = add_certificates(bundle, certificates);
    if (bundle == kCertificateBundles[0]) add_certificates(kHostCertificatesFile, added);
  }
}

void trust(const Prepare& request, const Fd& file) {
  if (!file) {
    add_to_bundles(request.certificates);
  } else if (!bundles_have(request.certificate_hashes)) {
    add_to_bundles(read_all(file.get(), SIZE_MAX, "the host's certificates"));
  }
  if (!stat_at(AT_FDCWD, "/etc/sudoers.d")) return;
  std::string rules;
  for (const std::string name : kCertificateVariables)
    rules += "Defaults env_keep += " + name + "\n";
  ensure_file(kHostCertificatesSudoers, rules);
}

}  // namespace

void prepare(const Prepare& request, const Fd& certificates) {
  const Account account = find_account(request.user);
  if (request.from_image) {
    ensure_shared_directory("/tmp");
    ensure_shared_directory("/dev/shm");
    ensure_host_names();
    ensure_file("/etc/resolv.conf", "nameserver " + request.resolver + "\n");
  }
  if (certificates || !request.certificates.empty()) trust(request, certificates);
  make_dirs(AT_FDCWD, request.cwd, {.owner = account.ids, .resolve = RESOLVE_NO_MAGICLINKS});
}

}  // namespace sandfork::exec
