#pragma once

#include <optional>

#include "base/json/json.hpp"
#include "base/sys/process.hpp"
#include "support/support.hpp"

namespace sandfork::test {

struct Answer {
  int status = 0;
  std::string head;
  std::string body;

  Json json() const { return Json::parse(body); }
};

/// A `sandfork serve` on the tests' store, with its own records. Its sandboxes end with it.
class Served {
 public:
  explicit Served(const std::string& options = "") { start(options); }
  Served(const Served&) = delete;
  Served& operator=(const Served&) = delete;
  ~Served();

  /// In `dir`, which is also its project.
  void start(const std::string& options = "");
  /// Returns its exit status.
  int end(int signal);

  std::uint16_t port() const;
  std::string key() const { return variables.at("E2B_API_KEY"); }
  std::string log() const { return read_host_file(dir / "log"); }

  Fd connect() const;
  /// Sends these bytes on a new connection, and reads to its end.
  Answer exchange(const std::string& bytes) const;
  /// `headers` are lines with their ends.
  Answer ask(const std::string& method_and_target, const std::string& headers,
             const std::string& body = "") const;
  /// With the key.
  Answer call(const std::string& method_and_target, const std::string& body = "") const;
  /// Returns what the server says of the sandbox.
  Json create(const std::string& body = "{}") const;
  /// For a session whose name no other test has.
  Json session_request() const;
  /// The library's handle on a sandbox of the server.
  Sandbox behind(const Json& sandbox) const;
  /// Starts a build with one step, and returns the route of its status. `size` is a JSON object.
  std::string start_build(const std::string& name, const std::string& command,
                          const std::string& from = "base", const std::string& size = "{}") const;
  /// The same with a step that never ends. It returns once that step runs.
  std::string start_hung_build(const std::string& name, const std::string& from = "base",
                               const std::string& size = "{}") const;
  /// Returns its last status.
  Json await_build(const std::string& route) const;
  /// Starts the server again, with this as its `sandfork.toml`.
  void restart_with(const std::string& project);
  /// The most memory that the server has had, in bytes.
  std::uint64_t peak_memory() const;

  TempDir dir;
  Env variables;

 private:
  std::optional<Child> server_;
};

/// The sandboxes in which a step of `start_hung_build` runs.
std::vector<SandboxInfo> hung_steps();
/// That lead to the sandbox's commands and files.
std::string headers_for(const Json& sandbox);
std::string path_of(const Json& sandbox);
/// A message of a Connect stream.
std::string enveloped(const std::string& message);
/// A whole request to start it, and follow it.
std::string request_to_start(const Json& sandbox, const std::string& script);
/// Until `text` has come, or the end.
std::string read_until(const Fd& socket, const std::string& text = "");

}  // namespace sandfork::test
