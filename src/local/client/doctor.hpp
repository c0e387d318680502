// The checks of `sandfork doctor` for the local provider, and the AppArmor profile that it
// suggests.
#pragma once

#include <string>
#include <vector>

#include <sandfork/provider.hpp>

namespace sandfork::local_provider {

/// Checks each thing that local sandboxes need, and then creates one to be sure.
std::vector<Diagnosis> diagnose_host(const std::string& home);

/// Runs only the checks that read kernel settings. `proc` is where procfs is mounted.
std::vector<Diagnosis> diagnose_kernel(const std::string& proc, bool is_root);

/// Ubuntu lets an ordinary user's program make user namespaces only if it has such a profile.
struct AppArmorProfile {
  /// The name of the profile and of its file in /etc/apparmor.d. Each installation has its own.
  std::string name;
  /// The profile on one line, with no single quote, so that a shell command can quote it.
  std::string text;
};

/// Returns the profile for the helper programs in that folder. It confines nothing.
AppArmorProfile apparmor_profile(const std::string& helpers);

}  // namespace sandfork::local_provider
