#include "init/prepare.hpp"

#include <unistd.h>

#include "base/errors.hpp"
#include "base/files.hpp"
#include "base/replacement.hpp"
#include "init/account.hpp"

namespace sandfork::init {
namespace {

constexpr mode_t kSharedDirectory = 01777;

void ensure_shared_directory(const std::string& path) {
  const Fd dir = make_dirs(AT_FDCWD, path);
  if ((stat_of(dir.get()).st_mode & ALLPERMS) == kSharedDirectory) return;
  check(::chmod(path.c_str(), kSharedDirectory), "set the mode of", path);
}

/// Without these names `sudo` complains, and servers fail to bind to `localhost`.
void ensure_host_names() {
  const auto status = stat_at(AT_FDCWD, "/etc/hosts");
  const bool is_file = status && S_ISREG(status->st_mode);
  std::string hosts = is_file ? read_file(AT_FDCWD, "/etc/hosts").value_or("") : "";
  const std::string own_line = "127.0.1.1\t" + std::string(kHostname) + "\n";
  if (hosts.find(own_line) != std::string::npos) return;

  if (!hosts.empty() && !hosts.ends_with('\n')) hosts += '\n';
  if (hosts.find("localhost") == std::string::npos) {
    hosts += "127.0.0.1\tlocalhost\n::1\tlocalhost\n";
  }
  const Fd etc = make_dirs(AT_FDCWD, "/etc");
  Replacement replacement(etc.get(), "hosts");
  create_file(etc.get(), replacement.temporary(), hosts + own_line);
  replacement.commit();
}

}  // namespace

void prepare(const Prepare& request) {
  const Account account = find_account(request.user);
  if (request.from_image) {
    ensure_shared_directory("/tmp");
    ensure_shared_directory("/dev/shm");
    ensure_host_names();
  }
  make_dirs(AT_FDCWD, request.cwd, {.owner = account.ids, .resolve = RESOLVE_NO_MAGICLINKS});
}

}  // namespace sandfork::init
