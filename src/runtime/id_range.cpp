#include "runtime/id_range.hpp"

#include <unistd.h>

#include <algorithm>
#include <vector>

#include "base/errors.hpp"
#include "base/text.hpp"

namespace sandfork::runtime {
namespace {

// Above SUB_UID_MAX, so `useradd` gives it to nobody, and above systemd's range for containers.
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

std::uint32_t first_id(const std::string& path, const std::string& user_name) {
  const std::string text = read_file(AT_FDCWD, path).value_or("");
  if (const auto first = find_subordinate_range(text, user_name, ::geteuid())) return *first;
  if (::geteuid() == 0) return kRootsFirstId;
  fail(ErrorCode::unsupported, path + " gives " + quote(user_name) +
                                   " no range of 65536 ids; run: " + id_range_fix(user_name));
}

}  // namespace

std::optional<std::uint32_t> find_subordinate_range(std::string_view text,
                                                    const std::string& user_name, uid_t uid) {
  for (const Grant& grant : parse_grants(text)) {
    const bool is_users = grant.user == user_name || parse_number<uid_t>(grant.user) == uid;
    if (is_users && grant.first > 0 && grant.count >= kIdCount) return grant.first;
  }
  return std::nullopt;
}

IdRange callers_id_range(const std::string& user_name) {
  return {first_id("/etc/subuid", user_name), first_id("/etc/subgid", user_name)};
}

std::string id_range_fix(const std::string& user_name) {
  std::uint64_t first = 100000;
  for (const char* path : {"/etc/subuid", "/etc/subgid"}) {
    const std::string text = read_file(AT_FDCWD, path).value_or("");
    for (const Grant& grant : parse_grants(text)) {
      first = std::max(first, std::uint64_t{grant.first} + grant.count);
    }
  }
  const std::string range = std::to_string(first) + "-" + std::to_string(first + kIdCount - 1);
  return "sudo usermod --add-subuids " + range + " --add-subgids " + range + " " +
         printable(user_name);
}

}  // namespace sandfork::runtime
