// Prints the profile that `sandfork doctor` looks for where the .deb is installed.
#include <iostream>

#include "local/client/doctor.hpp"

int main() {
  std::cout << "# Lets sandfork's helpers make user namespaces. It confines nothing.\n"
            << sandfork::local_provider::apparmor_profile("/usr/libexec/sandfork").text << '\n';
}
