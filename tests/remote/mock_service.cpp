#include "remote/mock_service.hpp"

#include <unistd.h>

#include "api/home.hpp"
#include "base/errors.hpp"
#include "base/text/strings.hpp"
#include "remote/core/api_client.hpp"

namespace sandfork::test {

fs::path mocks_folder() { return SANDFORK_MOCKS; }

Provider test_docker() {
  if (environment_variable("DOCKER_HOST").value_or("").find("/sandfork-docker.") ==
      std::string::npos)
    throw std::runtime_error("run this under tests/world/enter and tests/world/with-docker");
  return make_provider("docker");
}

MockService::MockService(std::string name) : name_(std::move(name)) {
  Pipe in = make_pipe();
  Pipe out = make_pipe();
  server_.emplace(Child::spawn({"/usr/bin/python3", "-B", mocks_folder() / "serve.py", name_},
                               {.fds = {{STDIN_FILENO, in.read.get()},
                                        {STDOUT_FILENO, out.write.get()},
                                        {STDERR_FILENO, STDERR_FILENO}},
                                .env = {{"SANDFORK_PROGRAM=" + built_program("sandfork"),
                                         "SANDFORK_HOME=" + resolve_home({}),
                                         "PATH=" + environment_variable("PATH").value_or("")}}}));
  input_ = std::move(in.write);
  out.write.reset();
  std::string line(4096, '\0');
  line.resize(read_some(out.read.get(), line, "the mock service"));
  greeting_ = Json::parse(line);
  // Without the mock's variables, a client would go to the real vendor.
  if (greeting_.is_null())
    throw std::runtime_error("the mock service for " + name_ + " did not start");
}

MockService::~MockService() {
  input_.reset();
  if (server_) best_effort([&] { server_->wait(); });
}

const MockService& MockService::shared(const std::string& name) {
  static std::map<std::string, MockService> all;
  return all.try_emplace(name, name).first->second;
}

Env MockService::variables() const {
  Env env;
  for (const auto& [name, value] : greeting_["variables"].members()) env[name] = value.text();
  return env;
}

std::string MockService::exports() const {
  std::string line = "export SANDFORK_HOME=" + home_.path().string();
  for (const auto& [name, value] : variables()) line.append(" " + name).append("='" + value + "'");
  return line + "\n";
}

Provider MockService::provider(const Env& changed) const {
  Env env = changed;
  env.merge(variables());
  return make_provider(name_, {env, home_.path()});
}

std::uint16_t MockService::port() const {
  return parse_number<std::uint16_t>(split(greeting_["url"].text(), ':').back()).value_or(0);
}

Json MockService::control(const Json& command) const {
  return remote::ApiClient({"the mock service", greeting_["url"].text()})
      .json({.method = "POST", .path = "/_control", .json = command});
}

void MockService::inject(const std::string& kind, const std::string& fault, int count) const {
  const Json one = Json::object({{"kind", kind}, {"fault", fault}, {"count", count}});
  control(Json::object({{"faults", std::vector{one}}}));
}

std::vector<double> MockService::times_of(const std::string& kind) const {
  std::vector<double> times;
  for (const Json& request : control()["log"].items()) {
    if (request["kind"] == kind) times.push_back(request["time"].number());
  }
  return times;
}

}  // namespace sandfork::test
