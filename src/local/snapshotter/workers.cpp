#include "local/snapshotter/workers.hpp"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <future>

#include "base/errors.hpp"
#include "base/wait.hpp"

namespace sandfork::snapshotter {
namespace {

/// Starting threads is worth it for this many small files.
constexpr std::size_t kBatchCost = 32;
/// More threads than this mostly wait for the filesystem's locks.
constexpr std::size_t kMaxThreads = 16;

std::size_t usable_cores() {
  cpu_set_t cores{};
  if (::sched_getaffinity(0, sizeof cores, &cores) < 0) return kMaxThreads;
  return std::min(static_cast<std::size_t>(CPU_COUNT(&cores)), kMaxThreads);
}

}  // namespace

void Workers::run(std::size_t count, std::size_t cost,
                  const std::function<void(std::size_t)>& task) const {
  is_abandoned_ = false;
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    try {
      for (std::size_t index = next++; index < count; index = next++) task(index);
    } catch (...) {
      next = count;
      throw;
    }
  };
  if (cost < kBatchCost) {
    work();
    return;
  }
  std::vector<std::future<void>> threads(std::min(count, usable_cores()));
  ScopeGuard abandon([&] {
    next = count;
    is_abandoned_ = true;
  });
  for (auto& thread : threads) thread = std::async(std::launch::async, work);
  for (auto& thread : threads) {
    while (thread.wait_for(5ms) == std::future_status::timeout) meanwhile_();
    thread.get();
  }
  abandon.dismiss();
}

void Workers::require_wanted() const {
  if (is_abandoned_) fail(ErrorCode::cancelled, "cancelled");
}

void Workers::run_on_files(
    std::span<File* const> files,
    const std::function<void(const Directory&, std::span<File* const>)>& task) const {
  const auto directory_of = [&](std::size_t index) { return files[index]->links.at(0).parent; };
  std::vector<std::span<File* const>> batches;
  std::size_t total = 0;
  for (std::size_t start = 0, end = 0; start < files.size(); start = end) {
    std::size_t cost = 0;
    for (; end < files.size() && cost < kBatchCost && directory_of(end) == directory_of(start);
         ++end)
      cost += 1 + cost_of(files[end]->size);
    batches.push_back(files.subspan(start, end - start));
    total += cost;
  }
  run(batches.size(), total,
      [&](std::size_t index) { task(*batches[index][0]->links[0].parent, batches[index]); });
}

}  // namespace sandfork::snapshotter
