// Packs a folder as the context of a Docker build, leaving out what `.dockerignore` names.
#pragma once

#include <algorithm>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "base/wait.hpp"

namespace sandfork::docker {

/// The name under which `write_context` stores the Dockerfile.
inline constexpr const char* kDockerfileName = ".sandfork.Dockerfile";

/// The rules of a `.dockerignore`, which the daemon expects its client to apply.
class DockerIgnoreRules {
 public:
  explicit DockerIgnoreRules(std::string_view text);

  /// `path` is relative to the context.
  bool ignores(const std::filesystem::path& path) const;
  /// Whether something in an ignored folder may be wanted all the same.
  bool has_exceptions() const { return std::ranges::any_of(rules_, &Rule::is_exception); }

 private:
  struct Rule {
    std::vector<std::string> parts;
    bool is_exception;
  };

  std::vector<Rule> rules_;
};

/// Writes a tar of the folder, with `dockerfile` where no `COPY` finds it.
void write_context(int file, const std::filesystem::path& context, const std::string& dockerfile,
                   const WaitContext& wait);

}  // namespace sandfork::docker
