#include "local/common/isolation/id_range.hpp"

#include <algorithm>

#include "base/errors.hpp"
#include "base/text/strings.hpp"

namespace sandfork::isolation {
namespace {

std::uint32_t first_id(const std::string& path, const std::string& user_name) {
  if (const auto first = callers_first_subordinate_id(path, user_name)) return *first;
  fail(ErrorCode::unsupported, path + " gives " + quote(user_name) +
                                   " no range of 65536 ids; run: " + id_range_fix(user_name));
}

}  // namespace

IdRange callers_id_range(const std::string& user_name) {
  return {first_id("/etc/subuid", user_name), first_id("/etc/subgid", user_name)};
}

std::string id_range_fix(const std::string& user_name) {
  std::uint64_t first = 100000;
  for (const char* path : {"/etc/subuid", "/etc/subgid"})
    first = std::max(first, end_of_subordinate_ranges(path));
  const std::string range = std::to_string(first) + "-" + std::to_string(first + kIdCount - 1);
  return "sudo usermod --add-subuids " + range + " --add-subgids " + range + " " +
         printable(user_name);
}

}  // namespace sandfork::isolation
