#include "api/expiry.hpp"

#include "api/state.hpp"
#include "base/errors.hpp"

namespace sandfork {

void set_expiry(const Sandbox& sandbox, const Expiry& expiry) {
  SandboxState& state = Internals::state_of(sandbox);
  state.call("set_expiry", [&] {
    auto* driver = dynamic_cast<ExpiryDriver*>(state.driver.get());
    if (driver == nullptr)
      fail(ErrorCode::unsupported, "the provider " + state.provider_name + " has no deadlines");
    driver->set_expiry(expiry);
  });
  state.owner = 0;
}

}  // namespace sandfork
