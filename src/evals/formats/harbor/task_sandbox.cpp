#include "evals/formats/harbor/task_sandbox.hpp"

#include <algorithm>

#include "agents/core/host_program.hpp"
#include "base/errors.hpp"
#include "base/ids.hpp"
#include "base/text/strings.hpp"
#include "environments/template.hpp"

namespace sandfork::evals {
namespace {

constexpr const char* kTestOutput = "/logs/verifier/test-stdout.txt";
constexpr std::chrono::seconds kTimeForEntrypoint{5};

Command in_bash(const std::string& script) {
  return {"/bin/sh", "-c", R"sh(exec "$(command -v bash || echo sh)" -c "$0")sh", script};
}

[[noreturn]] void fail_with(const RunResult& result, const std::string& message) {
  const std::string output = result.out + result.err;
  throw environments::StepFailure(message + ": " + agents::last_words(output), output);
}

}  // namespace

TaskSandbox::TaskSandbox(const TaskFile& task, const Image& image, const Sandbox& sandbox,
                         std::stop_token stop)
    : task_(&task),
      image_(&image),
      sandbox_(&sandbox),
      stop_(std::move(stop)),
      policy_(sandbox.info().network) {}

RunResult TaskSandbox::run(const std::string& script, const std::string& user, Timeout timeout,
                           const Env& env) const {
  return sandbox_->run(in_bash(script),
                       {.env = env, .user = user, .timeout = timeout, .stop = stop_});
}

void TaskSandbox::use_network(const NetworkPolicy& policy) {
  if (std::exchange(policy_, policy) != policy) sandbox_->network().set_policy(policy);
}

/// Docker takes so long that an entrypoint has mostly done its work when the agent starts. We
/// must wait until it runs its arguments, though some never do.
void TaskSandbox::start_entrypoint() const {
  if (image_->entrypoint.empty()) return;
  const std::string mark = random_id("started");
  std::vector<std::string> argv = image_->entrypoint;
  argv.insert(argv.end(), {"sh", "-c", "echo " + mark + "; sleep infinity"});
  Process process = sandbox_->processes().start(argv, {.user = image_->user});
  const Clock::time_point deadline = Clock::now() + kTimeForEntrypoint;
  std::string output;
  try {
    while (output.find(mark) == std::string::npos && Clock::now() < deadline) {
      const auto piece =
          process.read({std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()) +
                            std::chrono::milliseconds(1),
                        stop_});
      if (!piece)
        fail(ErrorCode::step_failed, "the image's ENTRYPOINT exited with " +
                                         std::to_string(process.wait().exit_code) + ": " +
                                         agents::last_words(output));
      output =
          output.substr(output.size() - std::min<std::size_t>(output.size(), 1000)) + piece->bytes;
    }
  } catch (const Error& error) {
    if (error.code() != ErrorCode::timeout) throw;
  }
  await_quiet(deadline);
}

/// For the servers that it has started in the background.
void TaskSandbox::await_quiet(Clock::time_point deadline) const {
  constexpr std::chrono::milliseconds kPeriod{250};
  for (std::chrono::nanoseconds before = -kPeriod; Clock::now() < deadline;) {
    const std::chrono::nanoseconds used = sandbox_->usage().cpu_time;
    if (used - std::exchange(before, used) < kPeriod / 50) return;
    wait_for(-1, 0, {deadline_after(kPeriod), stop_});
  }
}

void TaskSandbox::await_health(const std::optional<Healthcheck>& check,
                               const std::string& user) const {
  if (!check) return;
  const Clock::time_point end_of_grace =
      Clock::now() + check->start_period - std::chrono::milliseconds(1);
  for (std::int64_t failures = 0;;) {
    const bool is_starting = Clock::now() < end_of_grace;
    const RunResult result = run(check->command, user, check->timeout);
    if (result.ok()) return;
    if (!is_starting && ++failures >= check->retries)
      fail_with(result, "the health check " + quote(check->command) + " failed " +
                            std::to_string(failures) + " times");
    wait_for(-1, 0, {deadline_after(is_starting ? check->start_interval : check->interval), stop_});
  }
}

void TaskSandbox::start() const {
  start_entrypoint();
  await_health(task_->healthcheck, image_->user);
}

void TaskSandbox::set_up(const TaskStep& step, bool follows_another) {
  use_network(task_->network);
  if (follows_another)
    run("rm -rf /tests /logs/verifier; mkdir -p /logs/verifier; chmod 777 /logs/verifier", "0");
  if (std::filesystem::exists(step.workdir))
    sandbox_->files().upload(step.workdir, sandbox_->cwd());
  if (!step.workdir.empty() && std::filesystem::exists(step.workdir / "setup.sh")) {
    const RunResult result = run("bash ./setup.sh", "", task_->build_timeout);
    if (!result.ok())
      fail_with(result, "setup.sh of the step " + quote(step.name) + " exited with " +
                            std::to_string(result.exit_code));
  }
  await_health(step.healthcheck, "");
}

void TaskSandbox::prepare_verifier(const TaskStep& step) {
  use_network(step.verifier.network);
  // Over what the image has there, as Harbor does.
  for (const std::filesystem::path& folder : step.tests) {
    if (std::filesystem::exists(folder)) sandbox_->files().upload(folder, "/tests");
  }
  // Not by `rm`, which the agent may have replaced to keep a reward of its own.
  for (const char* name : {"/logs/verifier/reward.txt", "/logs/verifier/reward.json", kTestOutput})
    sandbox_->files().remove(name, {.recursive = true});
  run("mkdir -p /logs/verifier; chmod +x /tests/test.sh", "0", std::chrono::minutes(1));
}

RunResult TaskSandbox::run_verifier(const TaskStep& step) const {
  const std::string user = step.verifier.user.empty() ? image_->user : step.verifier.user;
  RunResult result = run(std::string("(/tests/test.sh) > ") + kTestOutput + " 2>&1", user,
                         step.verifier.timeout, step.verifier.env);
  result.out = run("tail -c " + std::to_string(kDefaultMaxOutput) + " " + kTestOutput, "0",
                   std::chrono::seconds(10))
                   .out;
  return result;
}

}  // namespace sandfork::evals
