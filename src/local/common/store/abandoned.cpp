#include "local/common/store/abandoned.hpp"

#include "base/errors.hpp"
#include "base/wait.hpp"
#include "local/common/store/catalog.hpp"
#include "local/common/store/expiry.hpp"

namespace sandfork::store {
namespace {

bool has_ended(const ProcessIdentity& owner) {
  const Fd process = open_process(owner);
  return !process || is_ready(process.get(), POLLIN);
}

bool is_abandoned(const Store& store, const std::string& temporary_snapshot) {
  try {
    const auto snapshot = Snapshots(store).find(temporary_snapshot);
    return snapshot && snapshot->owner && has_ended(*snapshot->owner);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::damaged) throw;
    return true;  // By a power cut, which its owner did not survive either.
  }
}

bool is_abandoned(const Store& store, const records::SandboxRecord& sandbox) {
  const Time now = std::chrono::system_clock::now();
  const Timeout& ttl = sandbox.settings.limits.ttl;
  if ((ttl && sandbox.created + *ttl <= now) || (sandbox.owner && has_ended(*sandbox.owner)))
    return true;
  const auto expiry = read_expiry(store, sandbox.id);
  return expiry && expiry->action == Expiry::Action::destroy && expiry->time <= now;
}

}  // namespace

bool discard_if_abandoned(const Store& store, const records::SandboxRecord& sandbox) {
  if (!is_abandoned(store, sandbox)) return false;
  const auto unkept = Lock::try_acquire(store.fd(), Sandboxes::path_of(sandbox.id));
  // A keeper that has left since the first look may have changed the expiry.
  if (!unkept || !is_abandoned(store, sandbox)) return false;
  Sandboxes(store).remove(sandbox.id);
  return true;
}

std::vector<Finding> discard_abandoned(const Store& store) {
  std::vector<Finding> discarded;
  for (const auto& [sandbox, damage] : Sandboxes(store).list()) {
    if (!discard_if_abandoned(store, sandbox)) continue;
    discarded.push_back({sandbox.id, "a sandbox whose owner or lifetime had ended"});
  }
  for (const std::string& id : Snapshots(store).ids()) {
    if (!id.starts_with(records::kTemporaryPrefix) || !is_abandoned(store, id)) continue;
    Snapshots(store).remove(id);
    discarded.push_back({id, "a temporary snapshot whose owner had ended"});
  }
  return discarded;
}

}  // namespace sandfork::store
