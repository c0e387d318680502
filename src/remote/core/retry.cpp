#include "remote/core/retry.hpp"

#include <algorithm>

#include "base/errors.hpp"
#include "base/text/quantities.hpp"

namespace sandfork::remote {

using namespace std::chrono_literals;

void poll_until(const std::function<bool()>& is_done, const std::string& what,
                const WaitContext& wait_context, std::chrono::seconds limit) {
  const Deadline deadline = deadline_after(limit);
  for (auto pause = 20ms; !is_done();
       pause = std::min<std::chrono::milliseconds>(pause * 3 / 2, 1s)) {
    if (has_passed(deadline))
      fail(ErrorCode::unavailable,
           "gave up after " + format_duration(limit) + " waiting for " + what);
    sleep_for(pause, wait_context);
  }
}

}  // namespace sandfork::remote
