// A temporary project folder, with a shell that has the variables of one provider.
#pragma once

#include "remote/mock_service.hpp"

namespace sandfork::test {

class TestProject {
 public:
  explicit TestProject(const std::string& provider)
      : provider_(provider),
        exports_(provider == "local" || provider == "docker"
                     ? ""
                     : MockService::shared(provider).exports()) {
    if (provider == "docker") test_docker();
  }

  const fs::path& path() const { return dir_.path(); }
  void write(const fs::path& name, const std::string& text) const {
    write_host_file(dir_ / name, text);
  }

  /// Runs a script with `sandfork` on `PATH`, and the provider's name in `$P`.
  HostResult shell(const std::string& script) const {
    return run_on_host(exports_ + "PATH=" + built_program("") + ":$PATH P=" + provider_ + "; cd " +
                       path().string() + "; set -e -o pipefail\n" + script);
  }

  /// Returns the stdout of a script that must succeed.
  std::string output(const std::string& script) const {
    const HostResult result = shell(script);
    EXPECT_EQ(result.status, 0) << result.err;
    return result.out;
  }

 private:
  std::string provider_;
  std::string exports_;
  TempDir dir_;
};

}  // namespace sandfork::test
