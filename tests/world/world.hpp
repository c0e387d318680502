// The fixture of the tests that run under `tests/world/enter`, which describes their network.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "support/support.hpp"

namespace sandfork::test {

inline const NetworkPolicy open_network{NetworkMode::allow_all};

class World : public testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

  static Sandbox create(CreateOptions options = {});
  /// Sets a variable of this process until the test ends.
  void set_variable(const std::string& name, const std::optional<std::string>& value);

  static fs::path file(const std::string& name);
  /// Returns what `dns.log`, `proxy.log`, `requests.log` or the registries' `servers.log` has
  /// gained during this test.
  std::string log(const std::string& name) const;
  /// Returns the same of `dns.log`, once a lookup by the host has shown that it is up to date.
  std::string lookups() const;

  /// Returns what curl prints, or `failed`. A server prints the address at which it was reached.
  static std::string get(const Sandbox& sandbox, const std::string& arguments);
  /// Returns each refusal as `PROTOCOL HOST:PORT REASON`.
  static std::vector<std::string> refusals(const Sandbox& sandbox);
  static std::optional<pid_t> relay_of(const Sandbox& sandbox);

 private:
  std::map<std::string, std::size_t> log_starts_;
  std::map<std::string, std::optional<std::string>> variables_before_;
};

}  // namespace sandfork::test
