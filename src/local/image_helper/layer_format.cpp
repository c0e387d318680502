#include "local/image_helper/layer_format.hpp"

#include <linux/capability.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>

#include <array>
#include <cstring>

#include "base/errors.hpp"
#include "base/sys/attributes.hpp"
#include "base/sys/remove_tree.hpp"
#include "local/common/isolation/user_namespace.hpp"

namespace sandfork::images {
namespace {

constexpr std::string_view kCapability = "security.capability";

bool is_acl(std::string_view name) {
  return name == "system.posix_acl_access" || name == "system.posix_acl_default";
}

/// Rewrites a file capability so that it holds under the root user `root`, or names no root.
std::string capability_for(std::optional<uid_t> root, std::string_view stored) {
  vfs_ns_cap_data capability{};
  stored.copy(reinterpret_cast<char*>(&capability), sizeof capability);
  capability.magic_etc = (root ? VFS_CAP_REVISION_3 : VFS_CAP_REVISION_2) |
                         (capability.magic_etc & VFS_CAP_FLAGS_EFFECTIVE);
  capability.rootid = root.value_or(0);
  return {reinterpret_cast<const char*>(&capability), root ? XATTR_CAPS_SZ_3 : XATTR_CAPS_SZ_2};
}

std::string with_ids_mapped(std::string acl, std::uint32_t (*map)(std::uint32_t)) {
  posix_acl_xattr_entry entry{};
  for (std::size_t at = sizeof(posix_acl_xattr_header); at + sizeof entry <= acl.size();
       at += sizeof entry) {
    std::memcpy(&entry, &acl[at], sizeof entry);
    if (entry.e_tag == ACL_USER || entry.e_tag == ACL_GROUP) entry.e_id = map(entry.e_id);
    std::memcpy(&acl[at], &entry, sizeof entry);
  }
  return acl;
}

using store::View;

/// Removes the OCI deletion marks in `dir`, and returns the names of `below` that they hide.
std::set<std::string> take_whiteouts(int dir, const View& below) {
  std::set<std::string> hidden;
  for (const std::string& name : list_dir(dir)) {
    if (!name.starts_with(kWhiteoutPrefix)) continue;
    remove_tree(dir, name);
    // Each name is hidden separately, because overlayfs ignores the opaque attribute on a root.
    if (name == kOpaqueMark) {
      for (const auto& old : below.names()) hidden.insert(old.first);
    } else if (std::string old = name.substr(kWhiteoutPrefix.size()); is_plain_name(old)) {
      hidden.insert(std::move(old));
    }
  }
  // In a directory that lies in one layer alone, overlayfs would list a whiteout.
  std::erase_if(hidden, [&](const std::string& name) { return !below.find(name); });
  return hidden;
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by `require_depth`.
void convert_directory(int dir, const View& below, const std::set<ino_t>& described,
                       std::size_t depth) {
  store::require_depth(depth, dir);
  const Stat before = stat_of(dir);
  const std::set<std::string> hidden = take_whiteouts(dir, below);
  for (const std::string& name : list_dir(dir)) {
    const Fd inner = try_open(dir, name, {O_RDONLY | O_DIRECTORY | O_NOFOLLOW});
    if (!inner && errno == ELOOP) continue;
    if (!check_unless(ENOTDIR, inner.get(), "open", name)) continue;
    if (hidden.contains(name)) store::make_opaque(inner.get());
    convert_directory(inner.get(), hidden.contains(name) ? View() : below.enter(name), described,
                      depth + 1);
  }
  for (const std::string& name : hidden) {
    if (!stat_at(dir, name)) store::make_whiteout(dir, name);
  }
  if (below.reaches(0) && !described.contains(before.st_ino)) {
    copy_attributes(below.top(), dir, "a directory");
  } else {
    check(::futimens(dir, std::array{before.st_atim, before.st_mtim}.data()),
          "set a directory's time");
  }
}

}  // namespace

std::optional<std::string> attribute_for_layer(std::string_view name, std::string value) {
  if (name == kCapability) return capability_for(isolation::kSandboxRoot.uid, value);
  if (is_acl(name)) {
    return with_ids_mapped(std::move(value), [](std::uint32_t id) {
      if (id >= isolation::kIdCount) fail_input("an ACL in the archive names an id above 65535");
      return isolation::outer_id(id);
    });
  }
  if (!name.starts_with("user.") || is_overlay_attribute(name)) return std::nullopt;
  return value;
}

std::string attribute_for_archive(std::string_view name, std::string value) {
  if (name == kCapability) return capability_for(std::nullopt, value);
  return is_acl(name) ? with_ids_mapped(std::move(value), isolation::inner_id) : value;
}

void convert_to_overlay(int tree, const View& below, const std::set<ino_t>& described) {
  convert_directory(tree, below, described, 0);
}

}  // namespace sandfork::images
