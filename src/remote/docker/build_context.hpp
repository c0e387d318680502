#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "base/wait.hpp"

namespace sandfork::docker {

/// What `write_context` calls the Dockerfile.
inline constexpr const char* kDockerfileName = ".sandfork.Dockerfile";

/// A `.dockerignore`. The daemon leaves it to its client.
class IgnoreRules {
 public:
  explicit IgnoreRules(std::string_view text);

  /// `path` is relative to the context.
  bool ignores(const std::filesystem::path& path) const;
  /// Whether something in an ignored folder may be wanted all the same.
  bool has_exceptions() const;

 private:
  struct Rule {
    std::vector<std::string> parts;
    bool is_exception;
  };

  std::vector<Rule> rules_;
};

/// Writes a tar of the folder, with `dockerfile` where no `COPY` finds it.
void write_context(int file, const std::filesystem::path& context, const std::string& dockerfile,
                   const WaitContext& wait_context);

}  // namespace sandfork::docker
