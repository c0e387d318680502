#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <sandfork/files.hpp>

namespace sandfork::e2b_server {

/// A sandbox's users and groups, read when they are first asked for.
class Accounts {
 public:
  explicit Accounts(Files files) : files_(std::move(files)) {}

  /// For `NAME`, `UID`, or either with `:GROUP`. Nothing is root.
  std::string home_of(const std::string& user);
  /// These two give the number if it has no name.
  std::string user_name(std::uint32_t id) { return name_in(users(), id); }
  std::string group_name(std::uint32_t id) { return name_in(groups(), id); }

 private:
  struct Row {
    std::string name;
    std::string id;
    std::string home;
  };
  using Table = std::vector<Row>;

  static std::string name_in(const Table& table, std::uint32_t id);
  const Table& users();
  const Table& groups();
  Table read(const std::string& path) const;

  Files files_;
  std::optional<Table> users_;
  std::optional<Table> groups_;
};

}  // namespace sandfork::e2b_server
