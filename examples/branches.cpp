// Saves a sandbox once, then tries several fixes, each in a copy of its own.
#include <iostream>

#include <sandfork/sandfork.hpp>

using namespace std::chrono_literals;

int main() try {
  const sandfork::Provider provider = sandfork::local();
  const auto sandbox = sandfork::create_sandbox({.provider = provider, .env = {{"CI", "1"}}});
  sandbox.files().write("check.py", "from area import area\nassert area(3, 4) == 12\n");
  const sandfork::Snapshot saved = sandbox.snapshot();

  for (const std::string operation : {"+", "*", "**"}) {
    const auto branch = sandfork::create_sandbox({.provider = provider, .from = saved});
    branch.files().write("area.py", "def area(a, b): return a " + operation + " b\n");
    const auto result = branch.run("python3 check.py", {.timeout = 30s});
    std::cout << "a " << operation << " b " << (result.ok() ? "passes" : "fails") << '\n';
  }  // Each branch is destroyed here.

  provider.delete_snapshot(saved);
} catch (const sandfork::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
