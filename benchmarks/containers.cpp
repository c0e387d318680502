#include "containers.hpp"

#include <unistd.h>

#include <sandfork/providers.hpp>

#include "base/errors.hpp"
#include "base/json/json.hpp"
#include "base/sys/atomic_write.hpp"
#include "base/sys/files.hpp"
#include "base/sys/process.hpp"
#include "base/text/strings.hpp"

namespace sandfork::benchmarks {

void run_program(const Argv& argv) {
  if (Child::spawn(argv).wait() != 0) fail(ErrorCode::internal, join(argv, " ") + " failed");
}

Argv bubblewrap_command(const std::string& image) {
  return {"/usr/bin/bwrap", "--unshare-all", "--ro-bind", image,  "/",
          "--proc",         "/proc",         "--dev",     "/dev", "true"};
}

Argv runc_command(const std::string& image, const std::string& folder) {
  const auto runc = find_program("runc");
  if (!runc) fail(ErrorCode::not_found, "runc is not installed");
  const Fd bundle = make_dirs(AT_FDCWD, folder);
  run_program({*runc, "spec", "--bundle", folder});
  const Json usual = Json::parse(read_file(bundle.get(), "config.json").value_or(""));
  const Json process = usual["process"].with({{"args", Argv{"true"}}, {"terminal", false}});
  const Json root = usual["root"].with({{"path", image}});
  replace_file(bundle.get(), "config.json",
               usual.with({{"process", process}, {"root", root}}).dump());
  return {*runc,
          "--root",
          folder + "/state",
          "run",
          "--bundle",
          folder,
          "sandfork-peer-" + std::to_string(::getpid())};
}

void run_by_engine_api(const Sandbox& container) {
  const RemoteSandbox& docker = container.raw<RemoteSandbox>();
  const auto made = docker.request("POST", "/containers/" + docker.native_id() + "/exec",
                                   R"({"Cmd": ["true"], "AttachStdout": true})");
  const std::string exec = "/exec/" + Json::parse(made.body)["Id"].text();
  docker.request("POST", exec + "/start", "{}");
  if (Json::parse(docker.request("GET", exec + "/json").body)["ExitCode"] != 0)
    fail(ErrorCode::internal, "docker exec failed");
}

}  // namespace sandfork::benchmarks
