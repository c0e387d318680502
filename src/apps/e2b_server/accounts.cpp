#include "apps/e2b_server/accounts.hpp"

#include <algorithm>

#include <sandfork/error.hpp>

#include "apps/e2b_server/http_error.hpp"
#include "apps/e2b_server/limits.hpp"
#include "base/errors.hpp"
#include "base/text/strings.hpp"

namespace sandfork::e2b_server {

const Accounts::Table& Accounts::read(const std::string& path) {
  if (by_path_.contains(path)) return by_path_.at(path);
  std::string text;
  unless_error(ErrorCode::not_found, [&] {
    files_.read(path, [&](std::string_view bytes) {
      text += bytes;
      if (text.size() > kMiB) reject(400, "the sandbox's " + path + " is longer than 1 MiB");
    });
  });
  // A short line takes many times its length in memory, and the sandbox chooses the lines.
  constexpr std::ptrdiff_t kMostLines = 20'000;
  if (std::ranges::count(text, '\n') > kMostLines)
    reject(400, "the sandbox's " + path + " has more than 20,000 lines");
  Table& table = by_path_[path];
  for (const std::string_view line : split(text, '\n')) {
    std::vector<std::string_view> fields = split(line, ':');
    if (fields.size() < 3) continue;
    fields.resize(6);
    table.push_back({std::string(fields[0]), std::string(fields[2]), std::string(fields[5])});
  }
  return table;
}

std::string Accounts::name_in(const std::string& path, std::uint32_t id) {
  const Table& table = read(path);
  const auto row = std::ranges::find(table, std::to_string(id), &Row::id);
  return row == table.end() ? std::to_string(id) : row->name;
}

std::string Accounts::home_of(const std::string& user) {
  const std::string who = user.empty() ? "root" : user.substr(0, user.find(':'));
  for (const Row& row : read("/etc/passwd")) {
    if (row.name == who || row.id == who) return row.home.starts_with('/') ? row.home : "/";
  }
  if (who != "root" && !parse_number<std::uint32_t>(who))
    reject(401, "the sandbox has no user " + quote(who));
  return "/";
}

}  // namespace sandfork::e2b_server
