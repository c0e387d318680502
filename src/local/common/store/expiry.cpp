#include "local/common/store/expiry.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "base/text/strings.hpp"
#include "local/common/store/catalog.hpp"

namespace sandfork::store {
namespace {

using std::chrono::milliseconds;

/// The link's target is the action and the milliseconds since 1970, as in `pause 1700000000000`.
constexpr const char* kExpiryLink = "expiry";

}  // namespace

std::optional<Expiry> read_expiry(const Store& store, const std::string& sandbox_id) {
  const auto text = read_link(store.fd(), Sandboxes::path_of(sandbox_id) + "/" + kExpiryLink);
  if (!text) return std::nullopt;
  const std::vector<std::string_view> words = split(*text, ' ');
  const auto& names = Expiry::kActionNames;
  const auto* name = std::ranges::find(names, words.front());
  const auto count = parse_number<std::int64_t>(words.back());
  if (name == names.end() || !count) return std::nullopt;
  return Expiry{Time(milliseconds(*count)), static_cast<Expiry::Action>(name - names.begin())};
}

void write_expiry(const Store& store, const std::string& sandbox_id, const Expiry& expiry) {
  const std::string text =
      std::string(Expiry::kActionNames.at(static_cast<std::size_t>(expiry.action))) + " " +
      std::to_string(std::chrono::floor<milliseconds>(expiry.time.time_since_epoch()).count());
  replace_symlink(open_dir(store.fd(), Sandboxes::path_of(sandbox_id)).get(), kExpiryLink, text);
}

void remove_expiry(const Store& store, const std::string& sandbox_id) {
  const Fd folder = open_dir(store.fd(), Sandboxes::path_of(sandbox_id));
  remove_if_there(folder.get(), kExpiryLink);
  check(::fsync(folder.get()), "write to the store");
}

}  // namespace sandfork::store
