// Prints what `--json` asks for. Most keys come from src/api/description/. Scripts depend on the
// keys, so add to them and never rename one.
#pragma once

#include <vector>

#include <sandfork/sandbox.hpp>

namespace sandfork::cli {

struct ListedSandbox {
  std::string provider;
  SandboxInfo info;
  /// The folder of the project whose session it is, if it is one.
  std::string project;
};

/// Prints all that `inspect` knows. `left_out` names the variables that were removed from `env`.
void print_json(const ListedSandbox& sandbox, const std::vector<std::string>& left_out,
                const Capabilities& capabilities, const std::optional<Usage>& usage,
                const NetworkStatus& network);
/// Prints only the `network` member of what `inspect` prints.
void print_json(const SandboxInfo& info, const NetworkStatus& network);
void print_json(const ExposedPort& port);
void print_json(const std::vector<ListedSandbox>& all);
void print_json(const ProcessInfo& process);
void print_json(const std::vector<ProcessInfo>& all);
void print_json(const std::vector<Snapshot>& all);
void print_json(const std::vector<Image>& all);
void print_json(const std::vector<Change>& all);
void print_json(const std::vector<Finding>& all);
void print_json(const std::vector<DiskUsage>& all);
void print_json(const std::vector<Diagnosis>& all);

}  // namespace sandfork::cli
