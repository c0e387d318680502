#include "evals/formats/harbor/task_sandbox.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "agents/core/program_output.hpp"
#include "base/errors.hpp"
#include "base/ids.hpp"
#include "base/json/json.hpp"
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
  throw environments::StepFailure(message + ": " + agents::output_tail(output), output);
}

[[noreturn]] void refuse_reward(const std::string& file, const std::string& problem) {
  fail(ErrorCode::damaged, "the verifier's " + file + " " + problem);
}

Rewards parse_text(const std::string& text) {
  std::string_view number = trimmed(text);
  if (number.starts_with('+')) number.remove_prefix(1);
  double reward = NAN;
  if (std::from_chars(number.begin(), number.end(), reward).ptr != number.end() ||
      !std::isfinite(reward))
    refuse_reward("reward.txt",
                  "holds " + quote(trimmed(text)) + ", which is not one finite number");
  return {{"reward", reward}};
}

Rewards parse_json(const std::string& text) {
  if (const std::string problem = Json::problem_in(text); !problem.empty())
    refuse_reward("reward.json", "is not JSON: " + problem);
  const Json json = Json::parse(text);
  if (json.is_number()) return {{"reward", json.number()}};
  Rewards rewards;
  for (const auto& [key, value] : json.members()) {
    // Python counts `true` and `false` as numbers.
    if (!value.is_number() && value != value.is_true())
      refuse_reward("reward.json",
                    "has " + quote(value.display()) + " under the key " + quote(key) +
                        "; Harbor takes only numbers there, so put notes in another file");
    rewards[key] = value.is_true() ? 1 : value.number();
  }
  if (rewards.empty())
    refuse_reward("reward.json", R"(has no reward; write, for example, {"reward": 1})");
  return rewards;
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

/// Docker starts so slowly that an entrypoint has usually done its work before the agent begins. A
/// sandbox is faster, so this waits until the entrypoint runs its arguments, which some never do.
void TaskSandbox::start_entrypoint() const {
  if (image_->entrypoint.empty()) return;
  const std::string mark = random_id("started");
  std::vector<std::string> argv = image_->entrypoint;
  argv.insert(argv.end(), {"sh", "-c", "echo " + mark + "; sleep infinity"});
  Process process = sandbox_->processes().start(argv, {.user = image_->user});
  const Clock::time_point deadline = Clock::now() + kTimeForEntrypoint;
  std::string output;
  unless_error(ErrorCode::timeout, [&] {
    while (output.find(mark) == std::string::npos && Clock::now() < deadline) {
      const auto piece =
          process.read({std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()) +
                            std::chrono::milliseconds(1),
                        stop_});
      if (!piece)
        fail(ErrorCode::step_failed, "the image's ENTRYPOINT exited with " +
                                         std::to_string(process.wait().exit_code) + ": " +
                                         agents::output_tail(output));
      output =
          output.substr(output.size() - std::min<std::size_t>(output.size(), 1000)) + piece->bytes;
    }
  });
  await_quiet(deadline);
}

/// Waits until the servers that the entrypoint started in the background stop using the CPU.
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
  // The tests are copied over what the image has in /tests, as Harbor does.
  for (const std::filesystem::path& folder : step.tests) {
    if (std::filesystem::exists(folder)) sandbox_->files().upload(folder, "/tests");
  }
  // The Files API removes these files, since the agent may have replaced `rm` to keep a forged one.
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

bool has_reward(const Files& files) {
  return files.exists("/logs/verifier/reward.json") || files.exists("/logs/verifier/reward.txt");
}

Rewards read_rewards(const Files& files) {
  constexpr std::size_t kLongest = std::size_t{1} << 20U;
  const std::string folder = "/logs/verifier/";
  const bool is_json = files.exists(folder + "reward.json");
  const std::string name = is_json ? "reward.json" : "reward.txt";
  if (!has_reward(files))
    fail(ErrorCode::not_found, "the verifier wrote no reward to /logs/verifier");
  std::string text;
  files.read(folder + name, [&](std::string_view bytes) {
    if (text.append(bytes).size() > kLongest) refuse_reward(name, "is longer than 1 MiB");
  });
  if (trimmed(text).empty()) refuse_reward(name, "is empty");
  if (text.starts_with("\xEF\xBB\xBF") || text.starts_with("\xFF\xFE"))
    refuse_reward(
        name, "starts with a byte order mark, which Harbor refuses too; write UTF-8 without one");
  return is_json ? parse_json(text) : parse_text(text);
}

Rewards deciding(const Rewards& rewards) {
  return rewards.contains("reward") ? Rewards{*rewards.find("reward")} : rewards;
}

}  // namespace sandfork::evals
