// Starts the mock of a hosted service from tests/remote/mocks, and injects faults into it.
#pragma once

#include <sandfork/providers.hpp>

#include "base/json/json.hpp"
#include "base/sys/process.hpp"
#include "support/support.hpp"

namespace sandfork::test {

class MockService {
 public:
  explicit MockService(std::string name);
  MockService(const MockService&) = delete;
  MockService& operator=(const MockService&) = delete;
  ~MockService();

  /// Returns a mock service that lasts until the program ends.
  static const MockService& shared(const std::string& name);

  /// Returns a provider for this mock service, which has a state store of its own.
  Provider provider(const Env& changed = {}) const;
  const fs::path& home() const { return home_.path(); }
  fs::path state_folder() const { return *fs::directory_iterator(home_.path() / "remote"); }
  Env variables() const;
  /// Returns the variables as a shell's `export` command.
  std::string exports() const;
  std::string key() const { return greeting_["key"].text(); }
  std::uint16_t port() const;

  /// Replaces any earlier fault. mocks/mock_service.py describes the kinds and the faults.
  void inject(const std::string& kind, const std::string& fault, int count = 1) const;
  Json control(const Json& command = Json::object()) const;
  std::size_t machines() const { return control()["machines"].items().size(); }
  /// Returns the times, in seconds, of the requests of this kind since the last `inject`.
  std::vector<double> times_of(const std::string& kind) const;

 private:
  std::string name_;
  TempDir home_;
  Fd input_;
  std::optional<Child> server_;
  Json greeting_;
};

fs::path mocks_folder();

/// Returns a provider for the daemon of `tests/world/with-docker`, and never for the user's own.
Provider test_docker();

}  // namespace sandfork::test
