#include "apps/e2b_server/entries.hpp"

#include <filesystem>

#include "apps/e2b_server/times.hpp"
#include "base/errors.hpp"

namespace sandfork::e2b_server {
namespace {

std::string permissions_of(const FileInfo& info) {
  std::string text = "-rwxrwxrwx";
  if (info.type == FileType::directory) text[0] = 'd';
  if (info.type == FileType::symlink) text[0] = 'L';
  for (std::size_t bit = 0; bit < 9; ++bit) {
    if ((info.mode & (1U << bit)) == 0) text[9 - bit] = '-';
  }
  return text;
}

const char* type_name(FileType type) {
  switch (type) {
    case FileType::file: return "FILE_TYPE_FILE";
    case FileType::directory: return "FILE_TYPE_DIRECTORY";
    case FileType::symlink: return "FILE_TYPE_SYMLINK";
    default: return "FILE_TYPE_UNSPECIFIED";
  }
}

/// As far as its symlinks lead.
std::pair<std::string, FileInfo> follow(const Files& files, std::filesystem::path path,
                                        FileInfo info) {
  constexpr int kMaxLinks = 40;
  for (int links = 0; links < kMaxLinks && info.type == FileType::symlink; ++links) {
    path = path.parent_path() / info.link_target;
    try {
      info = files.stat(path);
    } catch (const Error&) {
      break;
    }
  }
  return {path.lexically_normal(), info};
}

}  // namespace

Json describe(Errand& errand, const std::string& path, const FileInfo& info) {
  const auto [target, reached] = follow(errand.files, path, info);
  Labels metadata;
  for (const auto& [name, value] : reached.attributes) {
    if (name.starts_with(kMetadataPrefix)) metadata[name.substr(kMetadataPrefix.size())] = value;
  }
  return Json::object({{"name", info.name},
                       {"type", type_name(reached.type)},
                       {"path", path},
                       {"size", std::to_string(info.size)},
                       {"mode", reached.mode & 0777U},
                       {"permissions", permissions_of(info)},
                       {"owner", errand.accounts.user_name(info.uid)},
                       {"group", errand.accounts.group_name(info.gid)},
                       {"modifiedTime", timestamp(info.modified)},
                       {"symlinkTarget", info.type == FileType::symlink ? Json(target) : Json()},
                       {"metadata", metadata}})
      .compact();
}

Json describe(Errand& errand, const std::string& path) {
  return describe(errand, path, errand.files.stat(path));
}

}  // namespace sandfork::e2b_server
