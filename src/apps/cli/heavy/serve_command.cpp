// The command `serve`, which starts apps/e2b_server.
#include <malloc.h>
#include <unistd.h>

#include <mutex>

#include "apps/cli/create_options.hpp"
#include "apps/cli/heavy/commands.hpp"
#include "apps/cli/output.hpp"
#include "apps/cli/project.hpp"
#include "apps/cli/providers.hpp"
#include "apps/cli/signals.hpp"
#include "apps/cli/values.hpp"
#include "apps/e2b_server/server.hpp"
#include "apps/e2b_server/times.hpp"
#include "base/text/strings.hpp"

namespace sandfork::cli {
namespace {

constexpr std::size_t kMost = 100'000;
constexpr int kSmallestMappedBuffer = 1 << 20;
/// Shutdown has a time limit, because a request can hang, as on a process that never reads stdin.
constexpr unsigned kLongestStopSeconds = 20;

int serve(const Arguments& arguments) {
  const Interruption interruption;
  const std::stop_callback limit_the_stop(interruption.token(),
                                          [] { ::alarm(kLongestStopSeconds); });
  // Fix the threshold. glibc would raise it as large buffers are freed, and each thread's arena
  // would then keep such buffers, outside the server's limit on memory.
  ::mallopt(M_MMAP_THRESHOLD,
            kSmallestMappedBuffer);  // NOLINT(concurrency-mt-unsafe): no threads yet.
  const auto count = [&](const std::string& option, const std::string& otherwise) {
    return parse_count(option, arguments.find(option).value_or(otherwise), kMost);
  };
  ProgressLine progress;
  std::mutex one_line_at_a_time;
  e2b_server::ServerOptions options{
      .project = environment_for_sessions(),
      .listen = arguments.find("--listen").value_or("127.0.0.1:7328"),
      .domain = arguments.text("--domain"),
      .state = arguments.text("--state"),
      .certificate = arguments.text("--tls-cert"),
      .certificate_key = arguments.text("--tls-key"),
      .is_insecure = arguments.has("--insecure"),
      .max_sandboxes = count("--max-sandboxes", "128"),
      .max_connections = count("--max-connections", "512"),
      .build_timeout =
          parse_duration("--build-timeout", arguments.find("--build-timeout").value_or("1h")),
      .on_progress = progress.callback(),
      .stop = interruption.token()};
  options.project.provider = provider_named();
  options.log = [&](const std::string& line) {
    const std::scoped_lock lock(one_line_at_a_time);
    print_aside(e2b_server::timestamp(e2b_server::now()) + " " + printable(line) + "\n");
  };
  options.on_ready = [&](const Env& variables) {
    progress.clear();
    std::string text;
    for (const auto& [name, value] : variables) text.append("export " + name + "=") += value + "\n";
    print(text);
  };
  e2b_server::serve(options);
  return 0;
}

}  // namespace

HeavyCommands serve_commands() {
  const Parameters parameters{
      {"--listen", "ADDRESS:PORT", "Where to listen (default: 127.0.0.1:7328)"},
      {"--domain", "NAME[:PORT]", "The host name that clients use (default: localhost)"},
      {"--tls-cert", "FILE", "Use TLS, with this chain of PEM certificates"},
      {"--tls-key", "FILE", "The certificate's private key"},
      {"--insecure", "", "Let other machines connect without TLS"},
      {"--max-sandboxes", "N", "How many sandboxes may be live at once (default: 128)"},
      {"--max-connections", "N",
       "How many connections may be open, plus 64 for short calls (default: 512)"},
      {"--build-timeout", "DURATION", "How long a template's build may take (default: 1h)"},
      {"--state", "DIR", "Where the API key and records are kept (default: serve/ in the store)"},
      trust_host_ca_flag()};
  return {{"serve", parameters, serve}};
}

}  // namespace sandfork::cli
