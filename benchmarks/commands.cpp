// This is the C++ peer of package.py. It runs `true` as often as each line of stdin says, and
// prints the times.
//
// usage: sandfork-command-speed SANDBOX
#include <iostream>

#include <sandfork/sandfork.hpp>

#include "apps/bench/stopwatch.hpp"
#include "base/errors.hpp"

int main(int argc, char** argv) try {
  using namespace sandfork;
  if (argc != 2) fail(ErrorCode::invalid_input, "usage: sandfork-command-speed SANDBOX");
  const Sandbox sandbox = local().connect(argv[1]);
  for (std::string count; std::getline(std::cin, count); std::cout << '\n' << std::flush) {
    for (int left = std::stoi(count); left > 0; --left)
      std::cout << bench::milliseconds_of([&] { sandbox.run({"true"}); }) << ' ';
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
