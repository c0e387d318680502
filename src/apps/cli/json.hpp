// What `--json` prints. Scripts depend on these keys: add to them, and never rename one.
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

/// `left_out` has the names of the variables that have been removed from its `env`.
void print_json(const ListedSandbox& sandbox, const std::vector<std::string>& left_out,
                const Capabilities& capabilities, const std::optional<Usage>& usage,
                const NetworkStatus& network);
/// The `network` of that.
void print_json(const SandboxInfo& info, const NetworkStatus& network);
void print_json(const ExposedPort& port);
void print_json(const std::vector<ListedSandbox>& sandboxes);
void print_json(const ProcessInfo& process);
void print_json(const std::vector<ProcessInfo>& processes);
void print_json(const std::vector<Snapshot>& snapshots);
void print_json(const std::vector<Image>& images);
void print_json(const std::vector<Change>& changes);
void print_json(const std::vector<Finding>& findings);
void print_json(const std::vector<DiskUsage>& usages);
void print_json(const std::vector<Diagnosis>& diagnoses);

}  // namespace sandfork::cli
