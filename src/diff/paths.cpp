#include "diff/paths.hpp"

#include "base/errors.hpp"
#include "base/text/strings.hpp"

namespace sandfork::diff {

std::string normal_path(const std::filesystem::path& absolute) {
  std::string path = absolute.lexically_normal();
  while (path.ends_with('/')) path.pop_back();
  return path;
}

std::string resolve_parents(const std::string& absolute, const LinkReader& read_link) {
  if (!absolute.starts_with('/')) fail_input(quote(absolute) + " is not an absolute path");
  constexpr int kMostLinks = 40;  // As in the kernel.
  std::string path = normal_path(absolute);
  int links = 0;
  for (std::size_t slash = path.find('/', 1); slash != std::string::npos;) {
    const std::filesystem::path parent = path.substr(0, slash);
    if (const auto target = read_link(parent)) {
      if (++links > kMostLinks) fail_errno("resolve", absolute, ELOOP);
      path = normal_path(parent.parent_path() / *target) + path.substr(slash);
      slash = 0;
    }
    slash = path.find('/', slash + 1);
  }
  return path;
}

bool PathSet::covers(std::string_view path) const {
  while (!paths_.contains(path)) {
    if (path.empty()) return false;
    path = path.substr(0, path.rfind('/'));
  }
  return true;
}

bool PathSet::leads_to_one(const std::string& path) const {
  const std::string start = path + "/";
  const auto next = paths_.lower_bound(start);
  return next != paths_.end() && next->starts_with(start);
}

}  // namespace sandfork::diff
