// Reads the registry logins that `docker login` saved, from config.json or a credential helper.
#include <unistd.h>

#include "api/values/image_name.hpp"
#include "base/errors.hpp"
#include "base/hash/base64.hpp"
#include "base/json/json.hpp"
#include "base/sys/files.hpp"
#include "base/sys/process.hpp"
#include "base/text/strings.hpp"
#include "remote/docker/docker_images.hpp"

namespace sandfork::docker {
namespace {

Json read_config() {
  const std::string folder = environment_variable("DOCKER_CONFIG")
                                 .value_or(environment_variable("HOME").value_or("") + "/.docker");
  const std::string path = folder + "/config.json";
  const std::string text = read_or_empty(path);
  if (const std::string problem = trimmed(text).empty() ? "" : Json::problem_in(text);
      !problem.empty())
    fail_input(quote(path) + " is not JSON: " + printable(problem));
  return Json::parse(text);
}

Json ask_helper(const std::string& helper, const std::string& server) {
  const std::string name = "docker-credential-" + helper;
  const auto program = find_program(name);
  if (!program)
    fail(ErrorCode::not_found,
         "Docker's config.json names " + quote(name) + ", which is not in PATH; install it");
  Pipe input = make_pipe();
  Pipe output = make_pipe();
  write_all(input.write.get(), server, name);
  input.write.reset();
  Child child = Child::spawn({*program, "get"}, {.fds = {{STDIN_FILENO, input.read.get()},
                                                         {STDOUT_FILENO, output.write.get()}}});
  output.write.reset();
  const Json answer = Json::parse(read_all(output.read.get(), kChunkSize, name));
  // The credential helper fails if it has no login for the server.
  if (child.wait() != 0) return {};
  if (answer["Username"] == "<token>") return Json::object({{"identitytoken", answer["Secret"]}});
  return Json::object({{"username", answer["Username"]}, {"password", answer["Secret"]}});
}

Json login_for(const std::string& server) {
  const Json config = read_config();
  for (const Json& helper : {config["credHelpers"][server], config["credsStore"]}) {
    if (!helper.text().empty()) return ask_helper(helper.text(), server);
  }
  Json saved = config["auths"][server];
  if (saved.is_null()) saved = config["auths"]["https://" + server];
  const std::string pair = from_base64(saved["auth"].text()).value_or("");
  const std::size_t colon = pair.find(':');
  if (colon == std::string::npos) return {};
  return Json::object({{"username", pair.substr(0, colon)},
                       {"password", pair.substr(colon + 1)},
                       {"identitytoken", saved["identitytoken"]}});
}

}  // namespace

std::pair<std::string, std::string> login_header(const std::string& reference) {
  const std::string registry = RemoteImage::parse(reference).registry;
  const std::string server = registry == "docker.io" ? "https://index.docker.io/v1/" : registry;
  const std::string encoded = to_base64(login_for(server).compact().dump());
  return {"X-Registry-Auth", replace_all(replace_all(encoded, "+", "-"), "/", "_")};
}

}  // namespace sandfork::docker
