#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "apps/cli/command_spec.hpp"
#include "apps/cli/output.hpp"
#include "apps/cli/providers.hpp"
#include "base/errors.hpp"
#include "base/text/strings.hpp"

namespace sandfork::cli {

/// Calls `remove(provider, id)` for each. As with `rm`, one that fails does not spare the rest.
template <class Remove>
int remove_each(const std::string& noun, const std::vector<std::string>& ids, const Remove& remove,
                const std::function<Provider(const std::string&)>& find_provider = provider_of) {
  // First, since one of them may start the command afresh.
  for (const std::string& id : ids) best_effort([&] { find_provider(id); });
  int status = 0;
  for (const std::string& id : ids) {
    try {
      if (!std::invoke(remove, find_provider(id), id))
        print_notice("there was no " + noun + " " + quote(id) + " to remove");
    } catch (const Error& error) {
      print_error(error);
      status = std::max(status, status_for(error));
    }
  }
  return status;
}

}  // namespace sandfork::cli
