#include <malloc.h>
#include <unistd.h>

#include <mutex>

#include "apps/cli/heavy/handlers.hpp"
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
/// A request can be stuck in a sandbox, as when a process never reads its stdin.
constexpr unsigned kLongestStopSeconds = 20;

int serve(const Arguments& arguments) {
  const Interruption interruption;
  const std::stop_callback limit_the_stop(interruption.token(),
                                          [] { ::alarm(kLongestStopSeconds); });
  // Otherwise glibc raises this threshold as large buffers are freed, and each thread's arena then
  // keeps such buffers, outside the server's limit on memory.
  ::mallopt(M_MMAP_THRESHOLD,
            kSmallestMappedBuffer);  // NOLINT(concurrency-mt-unsafe): no threads yet.
  const auto count = [&](const std::string& option, const std::string& otherwise) {
    return parse_count(option, arguments.find(option).value_or(otherwise), kMost);
  };
  ProgressLine progress;
  std::mutex one_line_at_a_time;
  e2b_server::Options options{
      .project = environment_for_sessions(),
      .listen = arguments.find("--listen").value_or("127.0.0.1:7328"),
      .domain = arguments.find("--domain").value_or(""),
      .state = arguments.find("--state").value_or(""),
      .certificate = arguments.find("--tls-cert").value_or(""),
      .certificate_key = arguments.find("--tls-key").value_or(""),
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

Handlers serve_handlers() { return {{"serve", serve}}; }

}  // namespace sandfork::cli
