// Starts `sandfork serve` for a test, and talks to it over raw HTTP.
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

  /// Starts the server in `dir`, which is also its project.
  void start(const std::string& options = "");
  /// Ends the server with a signal, and returns its exit status.
  int end(int signal);

  std::uint16_t port() const;
  std::string key() const { return variables.at("E2B_API_KEY"); }
  std::string log() const { return read_host_file(dir / "log"); }

  Fd connect() const;
  /// Sends these bytes on a new connection, and reads to its end.
  Answer exchange(const std::string& bytes) const;
  /// Sends a request. Each line of `headers` ends in CRLF.
  Answer ask(const std::string& method_and_target, const std::string& headers,
             const std::string& body = "") const;
  /// Sends a request with the API key.
  Answer call(const std::string& method_and_target, const std::string& body = "") const;
  /// Creates a sandbox, and returns the server's reply.
  Json create(const std::string& body = "{}") const;
  /// Returns a request for a session whose name no other test has.
  Json session_request() const;
  /// Returns the library's handle on a sandbox of the server.
  Sandbox behind(const Json& sandbox) const;
  /// Starts a build with one step, and returns the route of its status. `size` is a JSON object.
  std::string start_build(const std::string& name, const std::string& command,
                          const std::string& from = "base", const std::string& size = "{}") const;
  /// Starts a build whose step never ends, and returns once that step runs.
  std::string start_hung_build(const std::string& name, const std::string& from = "base",
                               const std::string& size = "{}") const;
  /// Waits for a build, and returns its final status.
  Json await_build(const std::string& route) const;
  /// Starts the server again, with this as its `sandfork.toml`.
  void restart_with(const std::string& project);
  /// Returns the most memory that the server has used, in bytes.
  std::uint64_t peak_memory() const;

  TempDir dir;
  Env variables;

 private:
  std::optional<Child> server_;
};

/// Returns the sandboxes in which a step of `start_hung_build` runs.
std::vector<SandboxInfo> hung_steps();
/// Returns the headers that give access to the sandbox's commands and files.
std::string headers_for(const Json& sandbox);
std::string path_of(const Json& sandbox);
/// Frames a message for a Connect stream.
std::string enveloped(const std::string& message);
/// Returns a whole HTTP request that starts the script and follows its output.
std::string request_to_start(const Json& sandbox, const std::string& script);
/// Reads until `text` has arrived, or the connection ends.
std::string read_until(const Fd& socket, const std::string& text = "");

}  // namespace sandfork::test
