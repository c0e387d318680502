#include "local/common/store/chains.hpp"

#include <unistd.h>

#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "base/sys/replacement.hpp"
#include "local/common/store/layers.hpp"

namespace sandfork::store {
namespace {

constexpr const char* kChainsFolder = "names/layers";

}  // namespace

std::optional<std::string> find_chain(const Store& store, const std::string& digits) {
  return read_link(store.fd(), kChainsFolder + ("/" + digits));
}

void note_chain(const Store& store, const std::string& digits, const std::string& layer) {
  const Fd folder = make_dirs(store.fd(), kChainsFolder, {.mode = 0700});
  const Lock lock = Lock::acquire(store.fd(), kChainsFolder);
  Replacement entry(folder.get(), digits);
  check(::symlinkat(layer.c_str(), folder.get(), entry.temporary()), "write to the store");
  entry.commit();
}

void sweep_chains(const Store& store) {
  const Fd folder = open_if_exists(store.fd(), kChainsFolder);
  if (!folder) return;
  const Lock lock = Lock::acquire(store.fd(), kChainsFolder);
  for (const std::string& name : list_dir(folder.get())) {
    const auto layer = read_link(folder.get(), name);
    if (is_temporary_name(name) || !layer || !stat_at(store.fd(), layer_path(*layer)))
      check(::unlinkat(folder.get(), name.c_str(), 0), "write to the store");
  }
}

}  // namespace sandfork::store
