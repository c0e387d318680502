#include "base/sys/attributes.hpp"

#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <optional>
#include <tuple>

#include "base/errors.hpp"
#include "base/text/strings.hpp"

namespace sandfork {

bool is_overlay_attribute(std::string_view name) {
  // Overlayfs uses this prefix to escape a program's own attributes that have such a name.
  if (name.starts_with("user.overlay.overlay.")) return false;
  return name.starts_with("user.overlay.") || name.starts_with("trusted.overlay.");
}

std::map<std::string, std::string> read_extended_attributes(int file, std::string_view subject) {
  // Another process may make a value longer between the two calls that read it.
  const auto read = [&](int if_missing, const auto& call) -> std::optional<std::string> {
    for (std::string bytes;;) {
      const ssize_t size = call(bytes);
      if (size < 0 && errno == ERANGE) {
        bytes.clear();
        continue;
      }
      if (!check_unless(if_missing, size, "read the attributes of", subject)) return std::nullopt;
      const bool is_read = size == 0 || !bytes.empty();
      bytes.resize(static_cast<std::size_t>(size));
      if (is_read) return bytes;
    }
  };
  const std::string names = read(ENOTSUP, [&](std::string& into) {
                              return ::flistxattr(file, into.data(), into.size());
                            }).value_or("");

  std::map<std::string, std::string> attributes;
  for (const std::string_view name : split(names, '\0')) {
    const bool is_label = name.starts_with("security.") && name != "security.capability";
    if (name.empty() || is_label || is_overlay_attribute(name)) continue;
    const std::string key(name);
    auto value = read(ENODATA, [&](std::string& into) {
      return ::fgetxattr(file, key.c_str(), into.data(), into.size());
    });
    if (value) attributes[key] = std::move(*value);
  }
  return attributes;
}

constexpr std::string_view kUser = "user.";

Attributes read_user_attributes(const std::string& path) {
  if (::llistxattr(path.c_str(), nullptr, 0) <= 0) return {};
  const Fd file = try_open(AT_FDCWD, path, {O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY});
  if (!file) return {};
  Attributes attributes;
  for (const auto& [name, value] : read_extended_attributes(file.get(), path)) {
    if (name.starts_with(kUser)) attributes[name.substr(kUser.size())] = value;
  }
  return attributes;
}

void set_user_attributes(int file, const Attributes& attributes, std::string_view subject) {
  for (const auto& [name, value] : read_extended_attributes(file, subject)) {
    if (name.starts_with(kUser))
      check(::fremovexattr(file, name.c_str()), "remove an attribute of", subject);
  }
  for (const auto& [name, value] : attributes) {
    check(::fsetxattr(file, (std::string(kUser) + name).c_str(), value.data(), value.size(), 0),
          "set an attribute of", subject);
  }
}

void drop_inherited_acls(int file) {
  for (const char* acl : {"system.posix_acl_access", "system.posix_acl_default"})
    ::fremovexattr(file, acl);
}

FileAttributes FileAttributes::of(int file, std::string_view subject) {
  return {stat_of(file), read_extended_attributes(file, subject)};
}

void FileAttributes::apply_to(int file, std::string_view subject, bool has_mode) const {
  // Set the owner first, since changing it clears setuid bits and capabilities.
  check(::fchown(file, status.st_uid, status.st_gid), "set the owner of", subject);
  for (const auto& [name, value] : extended) {
    check(::fsetxattr(file, name.c_str(), value.data(), value.size(), 0), "set an attribute of",
          subject);
  }
  if (!has_mode) check(::fchmod(file, status.st_mode & ALLPERMS), "set the mode of", subject);
  const std::array times{status.st_atim, status.st_mtim};
  check(::futimens(file, times.data()), "set the times of", subject);
}

bool FileAttributes::operator==(const FileAttributes& other) const {
  const auto fields = [](const Stat& of) {
    return std::tie(of.st_uid, of.st_gid, of.st_mode, of.st_mtim.tv_sec, of.st_mtim.tv_nsec);
  };
  return fields(status) == fields(other.status) && extended == other.extended;
}

void copy_attributes(int from, int to, std::string_view subject) {
  FileAttributes::of(from, subject).apply_to(to, subject);
}

void replace_attributes(int from, int to, std::string_view subject) {
  for (const auto& [name, value] : read_extended_attributes(to, subject))
    check(::fremovexattr(to, name.c_str()), "remove an attribute of", subject);
  copy_attributes(from, to, subject);
}

void set_times(const Fd& dir, const Stat& status) {
  const std::array times{status.st_atim, status.st_mtim};
  check(::futimens(dir.get(), times.data()), "set the times of a directory");
}

}  // namespace sandfork
