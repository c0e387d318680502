#include "apps/bench/gauges.hpp"

#include <algorithm>
#include <sstream>

#include "base/text/strings.hpp"
#include "base/wait.hpp"

namespace sandfork::bench {
namespace {

/// Answers each byte of input with a line. It reads the clock before it answers, so the line
/// includes a gap that has only just ended.
constexpr const char* kTickLoop = R"py(
import itertools, os, select, time
longest, long_in_all, before = 0, 0, time.monotonic()
for number in itertools.count(1):
    is_asked = select.select([0], [], [], 0.001)[0]
    tick(number)
    now = time.monotonic()
    gap, before = (now - before) * 1000, now
    longest, long_in_all = max(longest, gap), long_in_all + (gap if gap > 5 else 0)
    if is_asked:
        if not os.read(0, 1):
            break
        os.write(1, f"{longest} {long_in_all} {number}\n".encode())
        longest = long_in_all = 0
)py";

std::optional<double> bytes_in_store(const Provider& provider) {
  if (!provider.capabilities().supports(Capability::storage)) return std::nullopt;
  double bytes = 0;
  for (const DiskUsage& usage : provider.disk_usage()) bytes += static_cast<double>(usage.bytes);
  return bytes;
}

}  // namespace

Ticker::Ticker(BenchTrial& trial, const Sandbox& sandbox, const std::string& script)
    : trial_(&trial) {
  trial.step("Start a process", 30s, [&] {
    process_ = sandbox.processes().start({"python3", "-Bc", script + kTickLoop},
                                         {.open_stdin = true, .follow = true});
  });
  read();
}

Ticker::Gaps Ticker::read() {
  Gaps gaps;
  trial_->step("Ask the process for its gaps", 1min, [&] {
    process_.value().write("?");
    std::string line;
    while (!line.ends_with('\n')) {
      const std::optional<Output> output = process_.value().read({.timeout = 1min});
      if (!output) fail_trial("it has exited");
      line += output->bytes;
    }
    if (!(std::istringstream(line) >> gaps.longest >> gaps.long_in_all >> gaps.ticks))
      fail_trial("it says " + quote(line));
  });
  return gaps;
}

DiskGauge::DiskGauge(Provider provider)
    : provider_(std::move(provider)), start_(bytes_in_store(provider_)) {}

void DiskGauge::sample_in_background() {
  sampling_ = std::async(std::launch::async, [this, ended = end_.get_future()] {
    while (ended.wait_for(100ms) == std::future_status::timeout) sample();
  });
}

std::optional<double> DiskGauge::sample() {
  const std::optional<double> now = bytes_in_store(provider_);
  if (!now || !start_) return std::nullopt;
  const double growth = *now - *start_;
  const std::scoped_lock lock(mutex_);
  peak_ = std::max(peak_, growth);
  return growth;
}

void DiskGauge::record(BenchTrial& trial) {
  end_.set_value();
  if (sampling_.valid()) sampling_.get();
  constexpr double kMebibyte = 1 << 20;
  if (const std::optional<double> growth = sample()) {
    trial.record("disk", *growth / kMebibyte, "MiB");
    trial.record("disk_peak", peak_ / kMebibyte, "MiB");
  }
}

}  // namespace sandfork::bench
