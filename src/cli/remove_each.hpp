#pragma once

#include <string>
#include <vector>

#include "cli/output.hpp"
#include "cli/providers.hpp"

namespace sandfork::cli {

/// Calls `remove(provider, id)` for each. As with `rm`, one that fails does not spare the rest.
template <class Remove>
int remove_each(const std::vector<std::string>& ids, const Remove& remove) {
  int status = 0;
  for (const std::string& id : ids) {
    try {
      std::invoke(remove, provider_of(id), id);
    } catch (const Error& error) {
      print_error(error);
      status = 1;
    }
  }
  return status;
}

}  // namespace sandfork::cli
