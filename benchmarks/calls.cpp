// Measures the time that our client adds to a call to a hosted service. hosted.py runs it.
//
// usage: sandfork-call-speed PROVIDER MOCK_URL
#include <fmt/core.h>

#include <sandfork/sandfork.hpp>

#include "apps/bench/statistics.hpp"
#include "apps/bench/stopwatch.hpp"
#include "base/errors.hpp"
#include "remote/core/api_client.hpp"

int main(int argc, char** argv) try {
  using namespace sandfork;
  if (argc != 3) fail(ErrorCode::invalid_input, "usage: sandfork-call-speed PROVIDER MOCK_URL");
  const remote::ApiClient mock({"the mock service", argv[2]});
  const auto milliseconds_busy = [&] {
    const remote::ApiRequest ask{.method = "POST", .path = "/_control", .json = Json::object()};
    return 1000 * mock.json(ask)["busy_seconds"].number();
  };
  const Sandbox sandbox = create_sandbox({.provider = make_provider(argv[1])});
  std::vector<double> added;
  while (added.size() < 200) {
    const double before = milliseconds_busy();
    const double taken = bench::milliseconds_of([&] { sandbox.run({"true"}); });
    added.push_back(taken - (milliseconds_busy() - before));
  }
  fmt::print("{:.2f}\n", bench::summarize(added).median);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
