#include "exec/workers/account.hpp"

#include <algorithm>

#include "base/errors.hpp"
#include "base/text/strings.hpp"

namespace sandfork::exec {
namespace {

constexpr uid_t kHighestId = 65535;

/// The rows of `/etc/passwd` or `/etc/group`, whose first field is a name and whose third is an id.
/// We parse them ourselves, because the C library would load the image's NSS modules into init.
class AccountFile {
 public:
  using Row = std::vector<std::string_view>;

  AccountFile(const std::string& path, std::size_t width) {
    if (stat_at(AT_FDCWD, path)) {
      constexpr std::size_t kLongest = std::size_t{16} << 20U;
      text_ = read_all(open_regular(AT_FDCWD, path, RESOLVE_NO_MAGICLINKS).get(), kLongest, path);
    }
    for (const std::string_view line : split(text_, '\n')) {
      Row row = split(line, ':');
      if (row.size() == width && parse_number<uid_t>(row[2])) rows_.push_back(std::move(row));
    }
  }
  AccountFile(const AccountFile&) = delete;
  AccountFile& operator=(const AccountFile&) = delete;

  const std::vector<Row>& rows() const { return rows_; }

  const Row* find(std::string_view name_or_id) const {
    const auto id = parse_number<uid_t>(name_or_id);
    const auto found = std::ranges::find_if(rows_, [&](const Row& row) {
      return id ? parse_number<uid_t>(row[2]) == id : row[0] == name_or_id;
    });
    return found == rows_.end() ? nullptr : &*found;
  }

 private:
  std::string text_;
  std::vector<Row> rows_;
};

uid_t to_id(std::string_view kind, std::string_view text) {
  if (text == "root") return 0;  // This works in an image with no /etc/passwd too.
  const auto id = parse_number<std::uint64_t>(text);
  if (!id)
    throw Error(ErrorCode::not_found, "the sandbox has no " + std::string(kind) + " " + quote(text))
        .with_detail(ErrorDetail::missing_account);
  if (*id > kHighestId) {
    fail_input("the " + std::string(kind) + " id " + std::string(text) +
               " is above 65535, the highest id in a sandbox");
  }
  return static_cast<uid_t>(*id);
}

}  // namespace

Account find_account(const std::string& user, const std::string& etc) {
  const auto parts = split(user, ':');
  const AccountFile users(etc + "/passwd", 7);
  const AccountFile groups(etc + "/group", 4);

  Account account;
  if (const AccountFile::Row* row = users.find(parts[0])) {
    account.name = (*row)[0];
    account.ids = {to_id("user", (*row)[2]), to_id("group", (*row)[3])};
    if (!(*row)[5].empty()) account.home = (*row)[5];
  } else {
    account.ids.uid = to_id("user", parts[0]);
  }

  if (parts.size() > 1) {
    const AccountFile::Row* row = groups.find(parts[1]);
    account.ids.gid = to_id("group", row != nullptr ? (*row)[2] : parts[1]);
  } else if (!account.name.empty()) {
    for (const AccountFile::Row& row : groups.rows()) {
      if (std::ranges::count(split(row[3], ','), account.name) > 0) {
        account.groups.push_back(to_id("group", row[2]));
      }
    }
  }
  if (std::ranges::count(account.groups, account.ids.gid) == 0) {
    account.groups.push_back(account.ids.gid);
  }
  return account;
}

}  // namespace sandfork::exec
