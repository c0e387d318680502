// Ubuntu lets an ordinary user's program make user namespaces only if a profile says so.
#pragma once

#include <string>

namespace sandfork::local_provider {

struct AppArmorProfile {
  /// Also that of its file in /etc/apparmor.d. Each installation has its own.
  std::string name;
  /// One line, with no single quote.
  std::string text;
};

/// For the helpers in that folder. It confines nothing.
AppArmorProfile apparmor_profile(const std::string& helpers);

}  // namespace sandfork::local_provider
