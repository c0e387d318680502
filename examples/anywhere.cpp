// Does the same work on whichever provider is named, as in: example-anywhere docker
#include <iostream>

#include <sandfork/sandfork.hpp>

int main(int argc, char** argv) try {
  const sandfork::Provider provider = sandfork::make_provider(argc > 1 ? argv[1] : "local");
  const auto sandbox = sandfork::create_sandbox({.provider = provider, .env = {{"WHO", "world"}}});
  sandbox.files().write("greet.sh", "echo hello $WHO > greeting");
  sandbox.run("sh greet.sh");
  std::cout << sandbox.files().read("greeting");

  if (provider.capabilities().supports(sandfork::Capability::snapshot)) {
    const auto forks = sandbox.fork();
    std::cout << forks[0].run("tr a-z A-Z < greeting").out;
  }
} catch (const sandfork::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
