#pragma once

#include <sandfork/providers.hpp>

#include "base/json/json.hpp"
#include "base/sys/process.hpp"
#include "support/support.hpp"

namespace sandfork::test {

/// A server of tests/stand_ins, which speaks as a hosted service does.
class MockService {
 public:
  explicit MockService(std::string name);
  MockService(const MockService&) = delete;
  MockService& operator=(const MockService&) = delete;
  ~MockService();

  /// One that lasts until the program ends.
  static const MockService& shared(const std::string& name);

  /// With a list of its own of what was made.
  Provider provider(const Env& changed = {}) const;
  fs::path ledger() const { return *fs::directory_iterator(home_.path() / "remote"); }
  Env variables() const;
  /// The same as a shell's `export`.
  std::string exports() const;
  std::string key() const { return greeting_["key"].text(); }
  std::uint16_t port() const;

  /// In place of any earlier fault. See stand_in.py.
  void inject(const std::string& kind, const std::string& fault, int count = 1) const;
  Json control(const Json& order = Json::object()) const;
  std::size_t machines() const { return control()["machines"].items().size(); }
  /// When requests of this kind have come since the last `inject`, in seconds.
  std::vector<double> times_of(const std::string& kind) const;

 private:
  std::string name_;
  TempDir home_;
  Fd input_;
  std::optional<Child> server_;
  Json greeting_;
};

fs::path mocks_folder();

/// The daemon of `tests/world/with-docker`, and never one of the user's.
Provider test_docker();

}  // namespace sandfork::test
