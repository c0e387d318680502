#include "apps/e2b_server/statistics.hpp"

#include <unistd.h>

#include "base/sys/files.hpp"
#include "base/text/strings.hpp"

namespace sandfork::e2b_server {
namespace {

template <class Number>
std::string metric(const std::string& name, const std::string& type, const std::string& help,
                   const std::map<std::string, Number>& by_labels) {
  std::string text = "# HELP " + name + " " + help + "\n# TYPE " + name + " " + type + "\n";
  for (const auto& [labels, value] : by_labels)
    text.append(name).append(labels).append(" ").append(std::to_string(value)) += '\n';
  return text;
}

std::size_t resident_bytes() {
  const std::string pages = read_file(AT_FDCWD, "/proc/self/statm").value_or("0 0");
  return parse_number<std::size_t>(split(pages, ' ').at(1)).value_or(0) *
         static_cast<std::size_t>(::getpagesize());
}

}  // namespace

void Statistics::count(const std::string& plane, int status, std::chrono::duration<double> time) {
  const std::string labels = "{plane=\"" + plane + "\",status=\"" + std::to_string(status) + "\"}";
  const std::scoped_lock lock(mutex_);
  ++requests_[labels];
  seconds_[labels] += time.count();
}

std::string Statistics::to_text(const Leases& leases) const {
  using Counts = std::map<std::string, std::size_t>;
  const auto label = [](SandboxStatus status) {
    return "{status=\"" + std::string(to_string(status)) + "\"}";
  };
  using enum SandboxStatus;
  Counts sandboxes{{label(running), 0}, {label(paused), 0}, {label(stopped), 0}};
  for (const LeaseView& lease : leases.all()) ++sandboxes[label(lease->status)];
  const std::scoped_lock lock(mutex_);
  return metric("sandfork_requests_total", "counter", "Requests that have ended.", requests_) +
         metric("sandfork_request_seconds_total", "counter", "The time that they took.", seconds_) +
         metric("sandfork_connections", "gauge", "Open connections.", Counts{{"", connections}}) +
         metric("sandfork_sandboxes", "gauge", "Sandboxes of this server.", sandboxes) +
         metric("process_resident_memory_bytes", "gauge", "The server's own memory.",
                Counts{{"", resident_bytes()}});
}

}  // namespace sandfork::e2b_server
