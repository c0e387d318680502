// Measures the time that sandfork adds to an agent's turn. The peer is the agent's own one-shot
// command, in a sandbox that is ready, with the same script and the same traces.
//
// usage: sandfork-agent-speed [ROUNDS]
#include <fmt/core.h>

#include <sandfork/sandfork.hpp>

#include "agents/conversation/turn_access.hpp"
#include "apps/bench/statistics.hpp"
#include "apps/bench/stopwatch.hpp"
#include "base/errors.hpp"
#include "base/ids.hpp"
#include "base/sys/files.hpp"
#include "base/wait.hpp"

namespace sandfork::benchmarks {
namespace {

using bench::milliseconds_of;

constexpr const char* kScript = "[[reply]]\nrun = 'echo hi > made'\n[[reply]]\nsay = 'Done.'\n";

constexpr const char* kClaude =
    R"(CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 CLAUDE_CODE_ENABLE_TELEMETRY=1 \
  CLAUDE_CODE_ENHANCED_TELEMETRY_BETA=1 OTEL_TRACES_EXPORTER=otlp OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=http/json \
  claude -p --output-format stream-json --verbose --dangerously-skip-permissions --model $MODEL)";
constexpr const char* kCodex =
    R"(codex exec --json --skip-git-repo-check --dangerously-bypass-approvals-and-sandbox \
  -m $MODEL -c analytics.enabled=false --disable apps --disable remote_plugin --disable shell_snapshot -c model_provider=x \
  -c "model_providers.x={name='x',base_url='$CODEX_BASE_URL',env_key='CODEX_API_KEY'}" \
  -c "otel={metrics_exporter='none',trace_exporter.otlp-http={protocol='json',endpoint='$OTEL_EXPORTER_OTLP_TRACES_ENDPOINT'}}" -)";
constexpr const char* kBub = "BUB_MODEL=openai:$MODEL bub run Go";

/// Wraps an agent so that it keeps its installation and model access, but a turn calls `send`.
Agent with_turn(const Agent& agent, const std::function<void(TurnContext&)>& send) {
  agents::Definition definition = agents::Definition::of(agent);
  definition.send = [send](TurnContext& context, const auto&) {
    send(context);
    return TurnStatus::completed;
  };
  return agents::make_agent(definition);
}

void measure(const Agent& agent, const std::string& command, const ConversationOptions& options,
             int rounds) {
  const Environment closed =
      environment({.provider = local(), .network = NetworkPolicy{}, .trust_host_ca = true});
  const auto create = [&] {
    return create_sandbox({.provider = local(), .from = agent.prepare(closed).snapshot});
  };
  const auto send = [&](const Agent& subject, const Sandbox& sandbox) {
    const Turn turn = subject.start(sandbox, options).send("Go");
    if (turn.status != TurnStatus::completed) fail(ErrorCode::internal, turn.error());
  };
  std::vector<double> starts;
  std::vector<double> ours;
  std::vector<double> theirs;
  Clock::time_point began;
  const Agent starter = with_turn(agent, [&](const TurnContext& context) {
    context.sandbox->run({"/bin/true"}, {.env = context.env});
    starts.push_back(std::chrono::duration<double, std::milli>(Clock::now() - began).count());
  });
  const Agent peer = with_turn(agent, [&](const TurnContext& context) {
    const std::string script = "PATH=" + agents::bin_folder_of(agent.name()) +
                               ":$PATH MODEL=" + context.model + "; " + command +
                               " && test -e made";
    theirs.push_back(milliseconds_of([&] {
      const RunResult result = context.sandbox->run(script, {.input = "Go", .env = context.env});
      if (!result.ok()) fail(ErrorCode::internal, result.err);
    }));
  });
  send(agent, create());
  for (int round = 0; round < rounds; ++round) {
    began = Clock::now();
    send(starter, create());
    send(peer, create());
    const Sandbox sandbox = create();
    ours.push_back(milliseconds_of([&] { send(agent, sandbox); }));
  }
  const double our_turn = bench::summarize(ours).median;
  const double their_turn = bench::summarize(theirs).median;
  fmt::print("{:12} to its start {:5.1f} ms; a turn {:5.0f} ms, alone {:5.0f} ms: {:.3f}\n",
             agent.name(), bench::summarize(starts).median, our_turn, their_turn,
             our_turn / their_turn);
}

void run(int rounds) {
  const std::filesystem::path script = std::filesystem::temp_directory_path() / random_id("script");
  create_file(AT_FDCWD, script, kScript);
  const ScopeGuard remove([&] { std::filesystem::remove(script); });
  measure(claude_code_agent(), kClaude, {{.name = "claude-sonnet-4-6", .script = script}}, rounds);
  measure(codex_agent(), kCodex, {{.name = "gpt-5.5", .script = script}}, rounds);
  measure(bub_agent(), kBub, {{.name = "gpt-5.5", .script = script}}, rounds);
}

}  // namespace
}  // namespace sandfork::benchmarks

int main(int argc, char** argv) try {
  sandfork::benchmarks::run(argc > 1 ? std::stoi(argv[1]) : 21);
} catch (const std::exception& error) {
  std::fprintf(stderr, "sandfork-agent-speed: %s\n", error.what());
  return 1;
}
