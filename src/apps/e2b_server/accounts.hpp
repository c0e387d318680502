// Looks up a sandbox's users and groups in its /etc/passwd and /etc/group.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include <sandfork/files.hpp>

namespace sandfork::e2b_server {

/// Reads each file when it is first needed.
class Accounts {
 public:
  explicit Accounts(Files files) : files_(std::move(files)) {}

  /// Returns the home of `NAME` or `UID`, which may end in `:GROUP`. An empty user means root.
  std::string home_of(const std::string& user);
  /// An id that has no name is returned as a number.
  std::string user_name(std::uint32_t id) { return name_in("/etc/passwd", id); }
  std::string group_name(std::uint32_t id) { return name_in("/etc/group", id); }

 private:
  struct Row {
    std::string name;
    std::string id;
    std::string home;
  };
  using Table = std::vector<Row>;

  std::string name_in(const std::string& path, std::uint32_t id);
  const Table& read(const std::string& path);

  Files files_;
  std::map<std::string, Table> by_path_;
};

}  // namespace sandfork::e2b_server
