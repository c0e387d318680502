// An agent must send its model what a stock install sends, but for the list in
// docs/guides/agents.md.
#include "agents/mock_model/model_wire.hpp"
#include "agents/real_program.hpp"
#include "api/values/destination.hpp"

namespace sandfork::test {
namespace {

/// Runs the stock command with its vendor's own URL, which a proxy in the sandbox answers. Then it
/// prints where the first request to the model differs from the one in /tmp/ours.json.
constexpr const char* kCompare = R"py(
import difflib, http.server, json, os, queue, re, ssl, subprocess, sys, threading

os.system("""cd /tmp; new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes'
$new -keyout ca.key -out ca.pem -subj /CN=ca -addext keyUsage=keyCertSign 2>/dev/null
$new -keyout key.pem -out cert.pem -subj /CN=api -CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE \
  -addext subjectAltName=DNS:api.openai.com,DNS:api.anthropic.com,DNS:chatgpt.com 2>/dev/null""")
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain("/tmp/cert.pem", "/tmp/key.pem")
requests = queue.Queue()

class Proxy(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    def log_message(self, *_): pass
    def do_CONNECT(self):
        self.send_response(200)
        self.end_headers()
        self.request = tls.wrap_socket(self.connection, server_side=True)
        self.setup()
        self.close_connection = False
    def do_GET(self):
        self.send_response(426 if self.headers["upgrade"] else 404)
        self.send_header("Content-Length", "0")
        self.end_headers()
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        requests.put({"headers": dict(self.headers), "body": json.loads(body)})

server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Proxy)
server.handle_error = lambda *_: None
threading.Thread(target=server.serve_forever, daemon=True).start()
env = {"HTTPS_PROXY": "http://127.0.0.1:%d" % server.server_port, "SSL_CERT_FILE": "/tmp/ca.pem", "NODE_EXTRA_CA_CERTS": "/tmp/ca.pem"}
subprocess.Popen(sys.argv[1], shell=True, env={**os.environ, **env}, stdin=subprocess.DEVNULL, stdout=sys.stderr)

def lines(value, path):
    if isinstance(value, str) and value.startswith('{"'): value = json.loads(value)
    if isinstance(value, dict):
        if path.endswith("tools"): path += "." + value.get("name", "")
        return [line for key in sorted(value, key=str.lower) for line in lines(value[key], path + "." + key.lower())]
    if isinstance(value, list): return [line for item in value for line in lines(item, path)]
    # Ids, times and the length differ between any two runs.
    if re.search(r"(create_time|_unix_ms|device_id|content-length|\.host)$", path): return []
    text = re.sub(r"[0-9a-f]{8}-[0-9a-f-]{27}|cch=\w+|\d{4}-\d\d-\d\dT[\d:.+Z]+", "", str(value))
    return [path + ": " + part for part in re.split(r"\n|," if path.endswith("beta") else r"\n", text) if part]

stock, ours = lines(requests.get(timeout=100), ""), lines(json.load(open("/tmp/ours.json")), "")
assert len(stock) > 100
for line in list(difflib.unified_diff(stock, ours, n=0, lineterm=""))[2:]:
    if not line.startswith("@@"): print(line)
)py";

class StockInstall : public RealProgram {
 protected:
  static std::string stock_command() {
    return by_agent(
        "ANTHROPIC_API_KEY=made-up IS_SANDBOX=1 CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 claude "
        "-p --verbose --output-format=stream-json --dangerously-skip-permissions Go",
        "CODEX_API_KEY=made-up codex exec --skip-git-repo-check "
        "--dangerously-bypass-approvals-and-sandbox Go",
        "BUB_API_KEY=made-up BUB_MODEL=openai:gpt-5.5 bub run --session-id \"$SESSION\" Go");
  }

  /// Parts of the lines that may differ.
  static std::vector<std::string> documented() {
    std::vector<std::string> parts{".headers.authorization:", ".headers.x-api-key:"};
    if (is("claude-code"))
      parts.insert(
          parts.end(),
          {"+.body.tools.AskUserQuestion.", ": EnterPlanMode", ": ExitPlanMode",
           "how long the command may run in the background", ".cc_entrypoint:",
           // claude-code treats the broker as a gateway.
           "-.body.diagnostics.", "x-anthropic-billing-header:", ".body.system.cache_control.",
           ".body.system.type:", "-.headers.anthropic-beta:", "-.headers.x-claude-"});
    if (is("codex"))
      parts.insert(parts.end(),
                   {".headers.originator:", ".headers.user-agent:", ".thread_source:",
                    ".turn_trigger:", ".analytics_enabled:", "+.headers.traceparent:"});
    return parts;
  }
};
INSTANTIATE_TEST_SUITE_P(Real, StockInstall, all_programs(), program_name);

TEST_P(StockInstall, TheFirstRequestDiffersOnlyAsDocumented) {
  const Agent subject = agent();
  const Sandbox& sandbox = install(subject);
  const Sandbox untouched = std::move(sandbox.fork().at(0));
  Json ours;
  Observation observation = sandbox.network().observe([&](const BrokeredRequest& request) {
    if (request.method != "POST" || !agents::is_model_path(without_query(request.url))) return;
    ours = Json::object(
        {{"headers", Env(request.request_headers.begin(), request.request_headers.end())},
         {"body", Json::parse(request.request_body)}});
  });
  ConversationOptions options = scripted("[[reply]]\nsay = 'Done.'");
  if (is("bub")) options.model.name = "openai:gpt-5.5";
  Conversation conversation = subject.start(sandbox, options);
  ASSERT_EQ(conversation.send("Go").reply(), "Done.");
  observation.finish();

  untouched.files().write("/tmp/ours.json", ours.dump());
  const RunResult compared =
      untouched.run({"python3", "-c", kCompare,
                     "PATH=$PATH:/opt/sandfork/" + GetParam() + "/program/bin; " + stock_command()},
                    {.env = {{"SESSION", Json::parse(conversation.state())["memory"].text()}}});
  ASSERT_TRUE(compared.ok()) << compared.err;
  // The key always differs, so the comparison has seen both requests.
  EXPECT_THAT(compared.out, HasSubstr("made-up"));
  for (const std::string_view line : split(trimmed(compared.out), '\n')) {
    EXPECT_TRUE(std::ranges::any_of(documented(), [&](const std::string& part) {
      return line.find(part) != std::string_view::npos;
    })) << line;
  }
}

}  // namespace
}  // namespace sandfork::test
