// What `--json` prints. Scripts depend on these keys: add to them, and never rename one.
#pragma once

#include <vector>

#include <sandfork/sandbox.hpp>

namespace sandfork::cli {

void print_json(const Sandbox& sandbox, const std::optional<Usage>& usage,
                const NetworkStatus& network);
/// The `network` of that.
void print_json(const SandboxInfo& info, const NetworkStatus& network);
void print_json(const ExposedPort& port);
/// Each with the name of its provider.
void print_json(const std::vector<std::pair<std::string, SandboxInfo>>& sandboxes);
void print_json(const ProcessInfo& process);
void print_json(const std::vector<ProcessInfo>& processes);
void print_json(const std::vector<Snapshot>& snapshots);
void print_json(const std::vector<Image>& images);
void print_json(const std::vector<Change>& changes);
void print_json(const std::vector<Finding>& findings);
void print_json(const std::vector<DiskUsage>& usages);
void print_json(const std::vector<Diagnosis>& diagnoses);

}  // namespace sandfork::cli
