#include "world/world.hpp"

#include <cstdlib>

#include "base/ids.hpp"
#include "base/sys/process.hpp"
#include "base/sys/procfs.hpp"

namespace sandfork::test {
namespace {

void put_variable(const std::string& name, const std::optional<std::string>& value) {
  value ? ::setenv(name.c_str(), value->c_str(), 1) : ::unsetenv(name.c_str());
}

}  // namespace

void World::SetUp() {
  // Anywhere else, these tests would send traffic to strangers.
  ASSERT_TRUE(environment_variable("WORLD")) << "run this through scripts/test";
  for (const char* name : {"dns.log", "proxy.log", "requests.log", "servers.log"})
    log_starts_[name] = read_host_file(file(name)).size();
}

void World::TearDown() {
  for (const auto& [name, value] : variables_before_) put_variable(name, value);
}

Sandbox World::create(CreateOptions options) {
  options.provider = local();
  return create_sandbox(options);
}

void World::set_variable(const std::string& name, const std::optional<std::string>& value) {
  variables_before_.try_emplace(name, environment_variable(name.c_str()));
  put_variable(name, value);
}

fs::path World::file(const std::string& name) {
  return fs::path(environment_variable("WORLD").value_or("")) / name;
}

std::string World::log(const std::string& name) const {
  return read_host_file(file(name)).substr(log_starts_.at(name));
}

std::string World::lookups() const {
  const std::string mark = random_id("mark") + ".test";
  run_on_host("getent hosts " + mark);
  EXPECT_TRUE(eventually([&] { return log("dns.log").find(mark) != std::string::npos; }));
  return log("dns.log");
}

std::string World::get(const Sandbox& sandbox, const std::string& arguments) {
  const RunResult result = sandbox.run("curl --silent --globoff " + arguments, {.timeout = 60s});
  EXPECT_FALSE(result.timed_out) << arguments;
  return result.ok() ? result.out : "failed";
}

std::vector<std::string> World::refusals(const Sandbox& sandbox) {
  std::vector<std::string> lines;
  for (const Refusal& refusal : sandbox.network().status().refused) {
    lines.push_back(refusal.protocol + " " + refusal.host + ":" + std::to_string(refusal.port) +
                    " " + refusal.reason);
  }
  return lines;
}

std::optional<pid_t> World::relay_of(const Sandbox& sandbox) {
  const auto keeper = sandbox.raw<LocalSandbox>().keeper_pid();
  const Procfs proc;
  for (const auto& [pid, status] : proc.all()) {
    if (status.parent == keeper && proc.read(pid, "comm") == "sandfork-relay\n") return pid;
  }
  return std::nullopt;
}

}  // namespace sandfork::test
