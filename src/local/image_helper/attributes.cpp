#include "local/image_helper/attributes.hpp"

#include <linux/capability.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>

#include <cstring>

#include "base/errors.hpp"
#include "base/sys/attributes.hpp"
#include "local/common/isolation/id_range.hpp"

namespace sandfork::images {
namespace {

constexpr std::string_view kCapability = "security.capability";

bool is_acl(std::string_view name) {
  return name == "system.posix_acl_access" || name == "system.posix_acl_default";
}

/// A file capability may name the root that it holds for.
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

}  // namespace

std::optional<std::string> attribute_for_layer(std::string_view name, std::string value) {
  if (name == kCapability) return capability_for(isolation::kSandboxRoot.uid, value);
  if (is_acl(name)) {
    return with_ids_mapped(std::move(value), [](std::uint32_t id) {
      if (id >= isolation::kIdCount)
        fail(ErrorCode::invalid_input, "an ACL in the archive names an id above 65535");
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

}  // namespace sandfork::images
