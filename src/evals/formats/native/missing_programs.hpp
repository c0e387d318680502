#pragma once

#include <filesystem>
#include <stop_token>
#include <string>
#include <vector>

#include <sandfork/sandbox.hpp>

#include "environments/shell_script.hpp"

namespace sandfork::evals {

/// Looks in a sandbox for the programs that shell commands would run there, without running them.
/// It reports only what is sure to be missing, since its report refuses a whole run.
class ProgramSearch {
 public:
  /// The agent may put a program in any of the `carried` paths. `may_gain_programs` says that more
  /// may be installed before the commands run.
  ProgramSearch(const Sandbox& sandbox, std::vector<std::string> carried, bool may_gain_programs,
                std::stop_token stop);

  /// Empty if all is well. Give the commands in the order in which they run.
  std::string problem_in(const std::string& script);

 private:
  bool succeeds(const std::string& script, const std::string& argument) const;
  std::string problem_with_name(const std::string& name) const;
  std::string problem_with_path(const std::filesystem::path& path) const;
  std::string problem_with_arguments(const std::vector<std::string>& words,
                                     const std::filesystem::path& cwd) const;
  std::string problem_with(const environments::SimpleCommand& command,
                           const std::filesystem::path& cwd) const;

  const Sandbox* sandbox_;
  std::vector<std::string> carried_;
  /// The agent, a set-up or an earlier command may add a program to `PATH`.
  bool may_gain_programs_;
  /// An earlier command may have made a file anywhere.
  bool may_gain_files_;
  /// An earlier command may have added a file to /tests, or made one there executable.
  bool may_gain_tests_ = false;
  std::stop_token stop_;
};

}  // namespace sandfork::evals
