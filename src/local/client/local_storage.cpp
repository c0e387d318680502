#include "local/client/local_storage.hpp"

#include "local/client/helper_process.hpp"
#include "local/common/store/protocol.hpp"

namespace sandfork::local_provider {
namespace {

template <wire::Message Answer, class Result, wire::Message Request>
std::vector<Result> ask(const store::Store& store, const Request& request,
                        const TaskOptions& options) {
  HelperProcess helper = HelperProcess::start_store_helper(store);
  helper.channel().send(request);
  std::vector<Result> results;
  helper.receive_until({.stop = options.stop}, options.on_progress, [&](const Frame& frame) {
    if (frame.is<Done>()) return true;
    const auto answer = frame.as<Answer>();
    std::apply([&](const auto&... field) { results.push_back({field...}); },
               Answer::fields(answer));
    return false;
  });
  return results;
}

}  // namespace

std::vector<DiskUsage> disk_usage(const store::Store& store, const TaskOptions& options) {
  return ask<store::Measured, DiskUsage>(store, store::Measure{}, options);
}

std::vector<Finding> collect_garbage(const store::Store& store, const TaskOptions& options) {
  return ask<store::Collected, Finding>(store, store::Collect{}, options);
}

}  // namespace sandfork::local_provider
