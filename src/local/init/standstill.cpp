#include "local/init/standstill.hpp"

#include <sys/wait.h>

#include <set>

#include "base/errors.hpp"
#include "base/sys/procfs.hpp"
#include "exec/workers/protocol.hpp"

namespace sandfork::init {
namespace {

constexpr std::chrono::milliseconds kLookInterval{10};

/// The child of init that a thread belongs to or descends from.
pid_t worker_above(const Procfs& proc, pid_t thread) {
  for (auto status = proc.status(thread); status && status->parent > 1;
       status = proc.status(thread))
    thread = status->parent;
  return thread;
}

}  // namespace

void Standstill::begin() {
  const Procfs proc;
  std::set<pid_t> spared{caller_};
  // A worker without a child is a file worker, or a supervisor that has yet to start its command.
  for (const auto& [pid, status] : proc.all()) {
    if (parts_.workers->has(status.parent)) spared.insert(status.parent);
  }
  parts_.keeper->send(exec::Rebuilding{worker_above(proc, caller_)});
  freezer_.emplace().freeze(spared);
  next_look_ = deadline_after(kLookInterval);
}

void Standstill::attend() {
  if (!has_passed(next_look_)) return;
  parts_.workers->reap([&](pid_t thread, int wait_status) {
    if (WIFSTOPPED(wait_status)) {
      stops_[thread] = wait_status;
    } else {
      stops_.erase(thread);
      parts_.tracees->notice(thread, wait_status);
    }
  });
  const std::string status = Procfs().read(caller_, "status");
  has_caller_died_ = status.empty() || value_of(status, "State:") == "Z";
  next_look_ = deadline_after(kLookInterval);
}

Standstill::~Standstill() {
  if (!freezer_) return;
  freezer_.reset();
  best_effort([&] {
    for (const auto& [thread, wait_status] : stops_) parts_.tracees->notice(thread, wait_status);
    parts_.keeper->send(exec::Rebuilt{});
  });
}

}  // namespace sandfork::init
