#include "evals/formats/harbor/task_file.hpp"

#include <cmath>

#include "api/values/validate.hpp"
#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "base/text/quantities.hpp"
#include "base/text/strings.hpp"
#include "environments/settings_file.hpp"
#include "environments/shell_script.hpp"

namespace sandfork::evals {
namespace {

using environments::Setting;
using std::chrono::milliseconds;

constexpr std::size_t kLongestInstruction = std::size_t{1} << 20U;

[[noreturn]] void refuse_file(const fs::path& path, const std::string& problem) {
  fail_input(printable(path.native()) + ": " + problem);
}

milliseconds seconds_in(const Setting& setting, double otherwise) {
  return milliseconds(
      std::max(1LL, std::llround(1000 * (setting ? setting.number(0, 1e9) : otherwise))));
}

/// Only a whole value can be `${VAR}` or `${VAR:-DEFAULT}`.
bool is_reference(const std::string& text) {
  return text.starts_with("${") && text.find('}') == text.size() - 1;
}

void read_env(const Setting& table, Env& env) {
  for (const std::string& name : table.keys())
    env[name] = is_reference(table[name].text()) ? table[name].expanded() : table[name].text();
  if (table) table.checking([&] { validate_env(env); });
}

NetworkPolicy read_network(const Setting& table, NetworkPolicy policy) {
  const Setting mode = table["network_mode"];
  const Setting hosts = table["allowed_hosts"];
  if (mode)
    policy = {mode.choice({"public", "no-network", "allowlist"}) == 0 ? NetworkMode::allow_all
                                                                      : NetworkMode::deny_all,
              hosts.texts()};
  if (!hosts.texts().empty() && mode.text_or_empty() != "allowlist")
    hosts.refuse(R"(it goes with network_mode = "allowlist")");
  if (hosts) hosts.checking([&] { validate_policy(policy); });
  return policy;
}

Phase read_phase(const Setting& table, Phase phase) {
  for (const char* key : {"environment", "collect"}) {
    if (table[key]) table[key].refuse("sandfork does not support this");
  }
  if (table["environment_mode"].text_or_empty() == "separate")
    table["environment_mode"].refuse("sandfork does not support a separate verifier");
  if (table["timeout_sec"]) phase.timeout = seconds_in(table["timeout_sec"], 0);
  if (const Setting user = table["user"]) {
    phase.user = user.is_text() ? user.text() : std::to_string(user.integer(0, 65535));
    user.checking([&] { validate_user(phase.user); });
  }
  phase.network = read_network(table, phase.network);
  read_env(table["env"], phase.env);
  return phase;
}

std::optional<Healthcheck> read_healthcheck(const Setting& table) {
  if (!table) return std::nullopt;
  return Healthcheck{table.required("command").text(),
                     seconds_in(table["interval_sec"], 5),
                     seconds_in(table["timeout_sec"], 30),
                     seconds_in(table["start_period_sec"], 0),
                     seconds_in(table["start_interval_sec"], 5),
                     table["retries"] ? table["retries"].integer(0, 1'000'000) : 3};
}

Limits read_limits(const Setting& table) {
  const auto size = [&](const std::string& key) -> std::optional<std::uint64_t> {
    if (table[key + "_mb"])
      return static_cast<std::uint64_t>(table[key + "_mb"].integer(1, INT32_MAX)) << 20U;
    std::optional<std::uint64_t> bytes;
    if (table[key]) table[key].checking([&] { bytes = parse_size("it", table[key].text()); });
    return bytes;
  };
  return {.cpus = table["cpus"] ? std::optional(table["cpus"].number(0.01, 1024)) : std::nullopt,
          .memory = size("memory"),
          .disk = size("storage")};
}

/// Drops the canary lines at the top, which mark benchmark data and which an agent must not see.
std::string read_instruction(const fs::path& file) {
  if (!fs::exists(file)) refuse_file(file, "it is missing");
  const std::string text = replace_all(read_regular(file, kLongestInstruction), "\r\n", "\n");
  if (!is_utf8(text)) refuse_file(file, "it is not UTF-8; save it as that");
  std::size_t start = text.starts_with("\xEF\xBB\xBF") ? 3 : 0;
  for (const std::string_view whole : split(std::string_view(text).substr(start), '\n')) {
    const std::string line = lower_case(trimmed(whole));
    const bool is_comment =
        line.starts_with('#') || (line.starts_with("<!--") && line.ends_with("-->"));
    if (!line.empty() && (!is_comment || line.find("canary") == std::string::npos))
      return text.substr(start);
    start += whole.size() + 1;
  }
  refuse_file(file, "it is empty");
}

void refuse_what_we_lack(const Setting& table, const fs::path& context) {
  for (const char* name : {"docker-compose.yaml", "docker-compose.yml"}) {
    if (fs::exists(context / name))
      refuse_file(context / name, "sandfork does not support Docker Compose");
  }
  if (table["gpus"] && table["gpus"].integer(0, 1024) > 0)
    table["gpus"].refuse("sandfork does not support GPUs");
  if (table["tpu"]) table["tpu"].refuse("sandfork does not support TPUs");
  if (!table["mcp_servers"].list().empty())
    table["mcp_servers"].refuse("sandfork does not support a task's own MCP servers");
  if (table["os"] && lower_case(table["os"].text()) != "linux")
    table["os"].refuse("sandfork supports only Linux");
}

TaskStep read_step(const Setting& table, TaskStep step, const fs::path& folder) {
  step.name = table.required("name").text();
  if (!is_plain_name(step.name)) table["name"].refuse("it must be the name of a folder in steps/");
  const fs::path own = folder / "steps" / step.name;
  step.workdir = own / "workdir";
  step.instruction = read_instruction(own / "instruction.md");
  step.tests.push_back(own / "tests");
  if (fs::exists(own / "solution")) step.solution = own / "solution";
  step.agent = read_phase(table["agent"], step.agent);
  step.verifier = read_phase(table["verifier"], step.verifier);
  step.healthcheck = read_healthcheck(table["healthcheck"]);
  const Setting least = table["min_reward"];
  if (least && !least.json().starts_with('{')) {
    step.min_rewards["reward"] = least.number(-1e9, 1e9);
  } else {
    for (const std::string& key : least.keys())
      step.min_rewards[key] = least[key].number(-1e9, 1e9);
  }
  return step;
}

}  // namespace

TaskFile TaskFile::read(const fs::path& folder) {
  const Setting top = Setting::read_existing(folder / "task.toml");
  const Setting table = top["environment"];
  TaskFile task{.context = folder / "environment",
                .docker_image = table["docker_image"].text_or_empty(),
                .build_timeout = seconds_in(table["build_timeout_sec"], 600),
                .workdir = table["workdir"].text_or_empty(),
                .skills_dir = table["skills_dir"].text_or_empty(),
                .limits = read_limits(table),
                .healthcheck = read_healthcheck(table["healthcheck"])};
  refuse_what_we_lack(table, task.context);
  if (task.docker_image.empty() && !fs::exists(task.context / "Dockerfile"))
    refuse_file(folder, "it has neither environment/Dockerfile nor a docker_image");
  const bool is_closed = table["allow_internet"] && !table["allow_internet"].boolean();
  task.network = read_network(table, {is_closed ? NetworkMode::deny_all : NetworkMode::allow_all});
  read_env(table["env"], task.env);
  for (const auto& [name, value] : task.env) {
    if (is_reference(table["env"][name].text())) task.host_env[name] = table["env"][name].text();
  }
  if (const Setting strategy = top["multi_step_reward_strategy"])
    task.counts_final_step = strategy.choice({"mean", "final"}) == 1;

  TaskStep shared{.tests = {folder / "tests"},
                  .solution = folder / "solution",
                  .agent = read_phase(top["agent"], {.network = task.network}),
                  .verifier = read_phase(top["verifier"], {.timeout = std::chrono::minutes(10),
                                                           .network = task.network})};
  // Only the oracle gets these variables.
  shared.agent.env = {{"DEBIAN_FRONTEND", "noninteractive"}};
  read_env(top["solution"]["env"], shared.agent.env);
  for (const Setting& step : top["steps"].list()) {
    task.steps.push_back(read_step(step, shared, folder));
    if (task.steps.back().agent.user != task.steps[0].agent.user)
      step.refuse("sandfork does not support steps whose agents run as different users");
  }
  if (task.steps.empty())
    task.steps.emplace_back(shared).instruction = read_instruction(folder / "instruction.md");
  for (const TaskStep& step : task.steps) {
    if (!fs::exists(step.tests.front() / "test.sh") && !fs::exists(step.tests.back() / "test.sh"))
      refuse_file(step.tests.back() / "test.sh", "it is missing");
    for (const fs::path& scripts : step.tests) environments::require_unix_scripts_in(scripts);
    environments::require_unix_scripts_in(step.solution);
    if (!step.workdir.empty())
      environments::require_unix_scripts_for({"bash setup.sh"}, step.workdir);
  }
  task.variables = top.expanded_variables();
  return task;
}

}  // namespace sandfork::evals
