#include "providers/local/host.hpp"

#include "base/user_name.hpp"

namespace sandfork::local_provider {

store::Store open_store(const std::string& home) {
  return store::Store::open(home, [] { return runtime::callers_id_range(own_user_name()); });
}

}  // namespace sandfork::local_provider
