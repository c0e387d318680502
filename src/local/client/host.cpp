#include "local/client/host.hpp"

#include "base/sys/user_name.hpp"

namespace sandfork::local_provider {

store::Store open_store(const std::string& home) {
  return store::Store::open(home, [] { return isolation::callers_id_range(own_user_name()); });
}

}  // namespace sandfork::local_provider
