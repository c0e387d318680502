#include "exec/workers/descendants.hpp"

#include <unistd.h>

#include <csignal>
#include <map>
#include <vector>

#include "base/sys/procfs.hpp"

namespace sandfork::exec {

bool signal_descendants(int number, const std::set<pid_t>& spared) {
  const auto processes = Procfs().all();
  std::multimap<pid_t, pid_t> children;
  for (const auto& [pid, status] : processes) {
    if (!spared.contains(pid)) children.emplace(status.parent, pid);
  }

  bool found = false;
  for (std::vector<pid_t> parents{::getpid()}; !parents.empty();) {
    const pid_t parent = parents.back();
    parents.pop_back();
    while (const auto child = children.extract(parent)) {
      const pid_t pid = child.mapped();
      // A signal to the group also reaches members forked since the list was read.
      const pid_t group = processes.at(pid).group;
      if (number == SIGKILL && group > 1 && group != ::getpgrp()) ::kill(-group, number);
      ::kill(pid, number);
      parents.push_back(pid);
      found = true;
    }
  }
  return found;
}

}  // namespace sandfork::exec
