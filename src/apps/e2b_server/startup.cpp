#include "apps/e2b_server/startup.hpp"

#include <algorithm>

#include "apps/e2b_server/accounts.hpp"
#include "base/errors.hpp"
#include "base/text/strings.hpp"
#include "base/wait.hpp"

namespace sandfork::e2b_server {
namespace {

using namespace std::chrono_literals;

constexpr auto kReadyLimit = 5min;

void require_no_failure(const Sandbox& sandbox, Process& started) {
  const std::vector<ProcessInfo> all = sandbox.processes().list();
  const auto own = std::ranges::find(all, started.id(), &ProcessInfo::id);
  if (own == all.end() || !own->exit || own->exit->ok()) return;
  const RunResult result = started.wait();
  fail(ErrorCode::step_failed, "the start command exited with " + std::to_string(result.exit_code) +
                                   ": " + quote(trimmed(result.err)));
}

}  // namespace

Startup Startup::from_json(const Json& json) {
  return {json["workdir"].text(), json["command"].text(), json["ready"].text()};
}

Json Startup::to_json() const {
  return Json::object({{"workdir", workdir}, {"command", command}, {"ready", ready}});
}

void Startup::run(const Sandbox& sandbox, const std::stop_token& stop) const {
  if (!takes_time()) return;
  const std::string cwd =
      workdir.empty() ? Accounts(sandbox.files()).home_of(sandbox.info().user) : workdir;
  Process started = sandbox.processes().start(in_login_shell(command), {.cwd = cwd});
  for (const Deadline deadline = deadline_after(kReadyLimit); !has_passed(deadline);) {
    const RunResult result = sandbox.run(
        in_login_shell(ready), {.cwd = cwd, .timeout = kReadyLimit, .stop = stop, .max_output = 0});
    require_no_failure(sandbox, started);
    if (result.ok()) return;
    sleep_for(50ms, {.stop = stop});
  }
  fail(ErrorCode::step_failed, "the ready command " + quote(ready) + " failed for 5 minutes");
}

}  // namespace sandfork::e2b_server
