// Tests that the docs and the command line show what each provider declares, and that a missing
// capability is refused or worked around.
#include "remote/provider_list/declarations.hpp"

#include <sandfork/sandfork.hpp>

#include "base/text/strings.hpp"
#include "remote/core/remote_provider.hpp"
#include "remote/test_project.hpp"

namespace sandfork::test {
namespace {

TEST(Declarations, TheManualSaysTheSame) {
  const std::string manual =
      read_host_file(mocks_folder() / "../../../docs/reference/providers.md");
  std::string table;
  for (const auto& row : remote::capability_table()) {
    const bool is_head = table.empty();
    table += "| " + join(row, " | ") + " |\n";
    if (is_head) table += "|---|---|---|---|---|---|---|---|---|\n";
  }
  EXPECT_TRUE(manual.find(table) != std::string::npos) << table;
  for (const remote::Declaration* declaration : remote::declarations()) {
    std::vector<std::string> facts{declaration->checked_against};
    for (const remote::Variable& variable : declaration->variables)
      facts.insert(facts.end(), variable.names.begin(), variable.names.end());
    for (const std::string& fact : facts)
      EXPECT_TRUE(manual.find(fact) != std::string::npos) << fact;
  }
}

TEST(Declarations, TheCommandSaysWhichKeysAreSetAndShowsNone) {
  const std::string text = TestProject("e2b").output(
      "unset DAYTONA_API_KEY; sandfork providers | tr -s ' '; sandfork providers --json");
  EXPECT_THAT(text, HasSubstr("E2B_API_KEY: set"));
  EXPECT_THAT(text, HasSubstr("DAYTONA_API_KEY: missing"));
  EXPECT_THAT(text, HasSubstr("not the live service"));
  EXPECT_THAT(text, Not(HasSubstr(MockService::shared("e2b").key())));
}

TEST(Declarations, WhatIsNotDeclaredIsRefusedBeforeAnythingIsMade) {
  const MockService service("railway");
  for (CreateOptions options :
       std::vector<CreateOptions>{{.network = NetworkPolicy{NetworkMode::deny_all}},
                                  {.secrets = {{{"PATH", "https://a.test"}}}},
                                  {.host_ports = {{80}}},
                                  {.limits = {.pids = 10}},
                                  {.limits = {.disk = 1U << 30U}},
                                  {.idle = 1min}}) {
    options.provider = service.provider();
    EXPECT_FAILS(unsupported, "railway", create_sandbox(options));
  }
  EXPECT_THAT(service.control()["log"].items(), IsEmpty());
}

/// A service that can only run commands and copy files.
class WithoutSnapshots : public testing::Test {
 protected:
  static const remote::Declaration& plain() {
    static const remote::Declaration declaration = [] {
      remote::Declaration copy = remote::declaration_of("e2b");
      copy.own_capabilities.clear();
      return copy;
    }();
    return declaration;
  }

  MockService service{"e2b"};
  TempDir project;
  EnvironmentOptions settings{
      .provider = Provider(std::make_shared<remote::RemoteProvider>(
          plain(), ProviderOptions{service.variables(), project / ".home"})),
      .project = project.path(),
      .prepare = {"cat /proc/sys/kernel/random/uuid > made"}};
  std::string notices;
  OnProgress listen = [this](const Progress& each) {
    if (each.kind == Progress::Kind::notice) notices += each.text + "\n";
  };
};

TEST_F(WithoutSnapshots, EachNewSessionIsPreparedAfresh) {
  const auto made_for = [&](const std::string& session) {
    return environment(settings).open(session, {.on_progress = listen}).files().read("made");
  };
  const std::string first = made_for("a");
  EXPECT_NE(made_for("b"), first);
  EXPECT_EQ(made_for("a"), first);
  EXPECT_THAT(notices, HasSubstr("prepared afresh"));
  EXPECT_FAILS(unsupported, "templates", environment(settings).prepare());
  settings.prepare = {"false"};
  EXPECT_FAILS(step_failed, "false", made_for("c"));
  EXPECT_EQ(service.machines(), 2U);
}

TEST_F(WithoutSnapshots, EachAttemptInstallsAfreshAndIsGradedInAFreshSandbox) {
  write_host_file(project / "experiments/sh.toml",
                  "attempts = 2\n[agent]\nkind = 'command'\nrun = 'sh'");
  write_host_file(project / "evals/a/tests/check.sh",
                  "test ! -e /tmp/outside -a -s made -a $(wc -l < log) = 1");
  write_host_file(project / "evals/a/eval.toml",
                  "[[turn]]\nprompt = 'ls /tests || echo >> log; touch /tmp/outside'\n"
                  "[[check]]\nrun = 'sh /tests/check.sh'\n[[check]]\nfile_changed = 'log'");
  EvalOptions options{settings, [&](const std::string&) { return settings.provider; }};
  options.on_progress = listen;
  const sandfork::Run run = run_evals(options);
  ASSERT_EQ(run.attempts.size(), 2U);
  for (const Attempt& attempt : run.attempts) {
    EXPECT_EQ(attempt.verdict, Verdict::passed) << attempt.reason;
    EXPECT_FALSE(attempt.is_regradable);
  }
  EXPECT_THAT(notices, HasSubstr("each attempt and its grading install afresh"));
  // One more sandbox is made to inspect the eval.
  EXPECT_EQ(service.times_of("create").size(), 5U);
  EXPECT_EQ(service.machines(), 0U);
}

// The test runs the real codex, and a server beside it that notes the key and refuses it.
TEST(WithoutABroker, AnAgentGetsItsKeyAsAVariableAndNoSnapshotHasIt) {
  const TestProject project("e2b");
  project.write("sandbox/workspace/model.py", R"py(
import http.server
class Model(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        open("/workspace/seen", "w").write(self.headers["Authorization"][::-1] + "\n")
        self.send_error(400)
http.server.HTTPServer(("127.0.0.1", 8123), Model).serve_forever()
)py");
  project.write("experiments/x.toml", R"(model = "gpt-5.5"
[agent]
kind = "codex"
post_setup = ["setsid python3 model.py >/dev/null 2>&1 & until curl -s localhost:8123; do sleep 0.1; done"]
)");
  const HostResult result = project.shell(R"sh(
    export CODEX_API_KEY=a-key-of-ours CODEX_BASE_URL=http://127.0.0.1:8123/v1
    sandfork agent --provider $P --trust-host-ca --experiment x --json Hello > out || true
    sandfork run --from $(jq -r '.turns[0].snapshot' out) --user root -- sh -c \
      'rev seen; grep -rlD skip a-key-of-our[s] /home /workspace /opt /tmp /etc /.sandfork; env | grep a-key-of' || true
    ! grep -r a-key-of-ours .sandfork $SANDFORK_HOME)sh");
  EXPECT_EQ(result.out, "Bearer a-key-of-ours\n") << result.err;
  EXPECT_THAT(result.err, HasSubstr("gets its keys as variables"));
}

}  // namespace
}  // namespace sandfork::test
