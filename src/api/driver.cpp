// The defaults of the driver interfaces, most of which fail with `unsupported`.
#include <sandfork/driver.hpp>

#include "api/home.hpp"
#include "base/errors.hpp"

namespace sandfork {
namespace {

[[noreturn]] void unsupported(const std::string& what) {
  fail(ErrorCode::unsupported, "this provider does not support " + what);
}

}  // namespace

std::unique_ptr<WatchDriver> FilesDriver::watch(const std::string&, const WatchOptions&) {
  unsupported("watching files");
}
std::unique_ptr<FilesDriver> FilesDriver::owned_by(const std::string&) {
  unsupported("choosing the owner of files");
}
void FilesDriver::upload_changes(const std::filesystem::path&, const std::string&,
                                 const std::vector<TreeChange>&) {
  unsupported("uploading only the changes to a directory");
}

std::vector<Output> ProcessDriver::logs() { unsupported("reading a process's past output"); }
void ProcessDriver::write(std::string_view, const std::stop_token&) {
  unsupported("writing to a process");
}
void ProcessDriver::close_stdin() { unsupported("writing to a process"); }
void ProcessDriver::resize(TerminalSize) { unsupported("terminals"); }
void ProcessDriver::signal(int) { unsupported("signals"); }

std::unique_ptr<ProcessDriver> SandboxDriver::start_process(const Command&, const StartOptions&) {
  unsupported("background processes");
}
std::unique_ptr<ProcessDriver> SandboxDriver::attach_process(const std::string&) {
  unsupported("background processes");
}
std::vector<ProcessInfo> SandboxDriver::list_processes() { unsupported("background processes"); }
Snapshot SandboxDriver::snapshot(const SnapshotOptions&) { unsupported("snapshots"); }
void SandboxDriver::rollback(const std::string&) { unsupported("rolling a sandbox back"); }
Usage SandboxDriver::usage() { unsupported("measuring a sandbox"); }
void SandboxDriver::pause() { unsupported("pausing a sandbox"); }
void SandboxDriver::resume() { unsupported("pausing a sandbox"); }
void SandboxDriver::stop() { unsupported("stopping a sandbox"); }
void SandboxDriver::start() { unsupported("stopping a sandbox"); }
void SandboxDriver::set_network_policy(const NetworkPolicy&) { unsupported("network policies"); }
void SandboxDriver::add_denies(const std::vector<std::string>& entries) {
  set_network_policy(NetworkPolicy{.deny = entries}.applied_to(info().network));
}
void SandboxDriver::add_host_port(const HostPort&) { unsupported("host ports"); }
void SandboxDriver::remove_host_port(std::uint16_t) { unsupported("host ports"); }
NetworkStatus SandboxDriver::network_status() { unsupported("network policies"); }
std::unique_ptr<ObservationDriver> SandboxDriver::observe(
    OnBrokeredRequest) {  // NOLINT(performance-unnecessary-value-param): drivers keep it.
  unsupported("secrets");
}
std::unique_ptr<LoanDriver> SandboxDriver::lend(const std::vector<Route>&) {
  unsupported("secrets");
}
ExposedPort SandboxDriver::expose(std::uint16_t) { unsupported("exposing ports"); }
ExposedPort SandboxDriver::expose_with(std::uint16_t port, const ExposeOptions& options) {
  if (options.listen) unsupported("choosing the host's port");
  if (options.any_user) unsupported("opening a port to any user");
  return expose(port);
}
void SandboxDriver::close_port(std::uint16_t) { unsupported("closing a port"); }

std::filesystem::path ProviderDriver::home() const { return resolve_home({}); }
std::vector<Diagnosis> ProviderDriver::diagnose() { unsupported("diagnosis"); }
std::unique_ptr<SandboxDriver> ProviderDriver::connect(const std::string&) {
  unsupported("connecting to a sandbox");
}
std::vector<SandboxInfo> ProviderDriver::list() { unsupported("listing sandboxes"); }
bool ProviderDriver::destroy(const std::string&) { unsupported("destroying a sandbox by its id"); }
std::vector<Snapshot> ProviderDriver::list_snapshots() { unsupported("snapshots"); }
std::optional<Snapshot> ProviderDriver::find_snapshot(const std::string&) {
  unsupported("snapshots");
}
NetworkPolicy ProviderDriver::snapshot_policy(const std::string&) {
  unsupported("adding denies to a snapshot's network policy");
}
bool ProviderDriver::delete_snapshot(const std::string&) { unsupported("snapshots"); }
std::vector<Change> ProviderDriver::diff(const std::string&, const DiffOptions&) {
  unsupported("comparing snapshots");
}
std::optional<Snapshot> ProviderDriver::combine_snapshots(const std::string&, const std::string&,
                                                          const std::vector<std::string>&,
                                                          const std::stop_token&) {
  return std::nullopt;
}
void ProviderDriver::export_snapshot(const std::string&, const std::filesystem::path&,
                                     const ExportOptions&) {
  unsupported("exporting snapshots");
}
Snapshot ProviderDriver::import_snapshot(const std::filesystem::path&, const ImportOptions&) {
  unsupported("importing snapshots");
}
Image ProviderDriver::resolve_image(const std::string&, PullPolicy, const TaskOptions&) {
  unsupported("images");
}
Image ProviderDriver::pull_image(const std::string&, const TaskOptions&) {
  unsupported("pulling images");
}
std::string ProviderDriver::push_image(const std::string&, const std::string&, const TaskOptions&) {
  unsupported("pushing images");
}
Image ProviderDriver::build_image(const std::filesystem::path&, const std::string&,
                                  const BuildOptions&) {
  unsupported("Dockerfiles");
}
Image ProviderDriver::tag_image(const std::string&, const std::string&) {
  unsupported("tagging images");
}
Image ProviderDriver::import_image(const std::filesystem::path&, const std::string&,
                                   const TaskOptions&) {
  unsupported("images");
}
std::vector<Image> ProviderDriver::list_images() { unsupported("images"); }
bool ProviderDriver::delete_image(const std::string&) { unsupported("images"); }
std::vector<DiskUsage> ProviderDriver::disk_usage(const TaskOptions&) {
  unsupported("measuring its storage");
}
std::vector<Finding> ProviderDriver::check(const TaskOptions&) {
  unsupported("checking its storage");
}
std::vector<Finding> ProviderDriver::collect_garbage(const TaskOptions&) {
  unsupported("collecting garbage");
}

}  // namespace sandfork
