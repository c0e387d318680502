#include "base/sys/subordinate_ids.hpp"

#include <unistd.h>

#include <algorithm>
#include <vector>

#include "base/sys/files.hpp"
#include "base/text/strings.hpp"

namespace sandfork {
namespace {

// Root's range is above SUB_UID_MAX, so `useradd` never assigns it, and above systemd's containers.
constexpr std::uint32_t kRootsFirstId = 0x70000000;

struct Grant {
  std::string_view user;
  std::uint32_t first;
  std::uint32_t count;
};

std::vector<Grant> parse_grants(std::string_view text) {
  std::vector<Grant> grants;
  for (const std::string_view line : split(text, '\n')) {
    const auto fields = split(line, ':');
    if (fields.size() != 3) continue;
    const auto first = parse_number<std::uint32_t>(fields[1]);
    const auto count = parse_number<std::uint32_t>(fields[2]);
    if (first && count) grants.push_back({fields[0], *first, *count});
  }
  return grants;
}

}  // namespace

std::optional<std::uint32_t> find_subordinate_range(std::string_view text,
                                                    const std::string& user_name, uid_t uid) {
  for (const Grant& grant : parse_grants(text)) {
    const bool is_users = grant.user == user_name || parse_number<uid_t>(grant.user) == uid;
    if (is_users && grant.first > 0 && grant.count >= kSubordinateIdCount) return grant.first;
  }
  return std::nullopt;
}

std::optional<std::uint32_t> callers_first_subordinate_id(const std::string& path,
                                                          const std::string& user_name) {
  const std::string text = read_or_empty(path);
  if (const auto first = find_subordinate_range(text, user_name, ::geteuid())) return first;
  return ::geteuid() == 0 ? std::optional(kRootsFirstId) : std::nullopt;
}

std::uint64_t end_of_subordinate_ranges(const std::string& path) {
  const std::string text = read_or_empty(path);
  std::uint64_t end = 0;
  for (const Grant& grant : parse_grants(text))
    end = std::max(end, std::uint64_t{grant.first} + grant.count);
  return end;
}

}  // namespace sandfork
