#include "apps/e2b_server/credentials.hpp"

#include <nettle/memops.h>
#include <unistd.h>

#include "base/errors.hpp"
#include "base/hash/sha256.hpp"
#include "base/ids.hpp"
#include "base/sys/atomic_write.hpp"
#include "base/sys/files.hpp"
#include "base/text/strings.hpp"

namespace sandfork::e2b_server {

std::string random_hex(std::size_t digits) {
  std::string text;
  while (text.size() < digits) text += random_id("").substr(1);
  return text.substr(0, digits);
}

bool is_same_secret(std::string_view given, std::string_view expected) {
  const std::string first = digest_of(given);
  const std::string second = digest_of(expected);
  return ::memeql_sec(first.data(), second.data(), first.size()) != 0;
}

std::string load_api_key(int folder, const std::string& shown) {
  constexpr std::string_view kPrefix = "e2b_";
  constexpr std::size_t kDigits = 40;
  const std::string name = "key";
  if (!stat_at(folder, name)) {
    Replacement replacement(folder, name);
    const Fd file = open_at(folder, replacement.temporary(), {O_WRONLY | O_CREAT | O_EXCL, 0600});
    write_all(file.get(), std::string(kPrefix) + random_hex(kDigits) + "\n", shown + "/key");
    check(::fsync(file.get()), "save", shown + "/key");
    replacement.commit();
  }
  const std::string path = quote(shown + "/key");
  const Fd file = open_regular(folder, name);
  if ((stat_of(file.get()).st_mode & (S_IRWXG | S_IRWXO)) != 0)
    fail(ErrorCode::permission, path + " is open to other users; `chmod 600` it");
  const std::string key(trimmed(read_all(file.get(), 4096, shown + "/key")));
  if (!key.starts_with(kPrefix) || key.size() < kPrefix.size() + kDigits ||
      key.find_first_not_of("0123456789abcdef", kPrefix.size()) != std::string::npos) {
    fail_input(path +
               " must hold only e2b_ and 40 or more of 0-9 and a-f; delete it to get a new key");
  }
  return key;
}

}  // namespace sandfork::e2b_server
