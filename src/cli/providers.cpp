#include "cli/providers.hpp"

#include <sandfork/local.hpp>

#include "base/errors.hpp"
#include "base/text.hpp"

namespace sandfork::cli {

Provider provider_named(const std::string& name) {
  if (name == "local") return local();
  fail(ErrorCode::invalid_input, "there is no provider " + quote(name) + "; use local");
}

Provider provider_of(const std::string& /*id*/) { return provider_named(); }

Sandbox connect(const std::string& id) { return provider_of(id).connect(id); }

}  // namespace sandfork::cli
