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

std::variant<Sandbox, Snapshot> find_sandbox_or_snapshot(const std::string& id) {
  const Provider provider = provider_of(id);
  try {
    return provider.connect(id);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::not_found) throw;
  }
  auto snapshot = provider.find_snapshot(id);
  if (!snapshot) fail(ErrorCode::not_found, "there is no sandbox or snapshot " + quote(id));
  return std::move(*snapshot);
}

}  // namespace sandfork::cli
