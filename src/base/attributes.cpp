#include "base/attributes.hpp"

#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <string>

#include "base/errors.hpp"
#include "base/files.hpp"
#include "base/text.hpp"

namespace sandfork {
namespace {

void copy_extended_attributes(int from, int to, std::string_view subject) {
  const ssize_t needed = ::flistxattr(from, nullptr, 0);
  if (!check_unless(ENOTSUP, needed, "list the attributes of", subject) || needed == 0) return;
  std::string names(static_cast<std::size_t>(needed), '\0');
  check(::flistxattr(from, names.data(), names.size()), "list the attributes of", subject);

  for (const std::string_view name : split(names, '\0')) {
    // Labels of security modules are the host's to give.
    const bool is_label = name.starts_with("security.") && name != "security.capability";
    if (name.empty() || is_label || is_overlay_attribute(name)) continue;
    const std::string key(name);
    const ssize_t size =
        check(::fgetxattr(from, key.c_str(), nullptr, 0), "read an attribute of", subject);
    std::string value(static_cast<std::size_t>(size), '\0');
    check(::fgetxattr(from, key.c_str(), value.data(), value.size()), "read an attribute of",
          subject);
    check(::fsetxattr(to, key.c_str(), value.data(), value.size(), 0), "set an attribute of",
          subject);
  }
}

}  // namespace

bool is_overlay_attribute(std::string_view name) {
  return name.starts_with("user.overlay.") || name.starts_with("trusted.overlay.");
}

void copy_attributes(int from, int to, std::string_view subject) {
  const Stat status = stat_of(from);
  // The owner first, since changing it clears setuid bits and capabilities.
  check(::fchown(to, status.st_uid, status.st_gid), "set the owner of", subject);
  copy_extended_attributes(from, to, subject);
  check(::fchmod(to, status.st_mode & ALLPERMS), "set the mode of", subject);
  const std::array times{status.st_atim, status.st_mtim};
  check(::futimens(to, times.data()), "set the times of", subject);
}

}  // namespace sandfork
