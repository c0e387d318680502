// Tests sandfork.toml and the commands that use it.
#include "base/text/strings.hpp"
#include "support/support.hpp"

namespace sandfork::test {
namespace {

class Project : public testing::Test {
 protected:
  EnvironmentOptions read(const std::string& text) const {
    write_host_file(dir_ / "sandfork.toml", text);
    return read_project(dir_.path(), [](const std::string& name) {
      return name == "local" ? local() : throw Error(invalid_input, "no such provider");
    });
  }

  /// Runs a script in which `$session` names a session that is removed afterwards.
  HostResult shell(const std::string& script) const {
    return run_on_host("PATH=" + built_program("") + ":$PATH; session=test-$$; cd " +
                       dir_.path().string() +
                       "; trap 'sandfork rm $session 2>/dev/null' EXIT; set -e; " + script);
  }

  void TearDown() override {
    fs::remove_all(dir_.path());
    collect_templates(local());
  }

 private:
  TempDir dir_;
};

TEST_F(Project, IsReadTheSameFromAFileSavedOnWindows) {
  const std::string text = R"([environment]
image = "node:24-slim"
pull_policy = "never"
prepare = ["a", """
b
c""", '''
d
e''']
allow = ["a.test"]
secrets = ["KEY@https://b.test"]
prepare_allow = ["c.test"]
[environment.env]
WHERE = "${PATH}/$${PLAIN}/$HOME"
)";
  for (const std::string& saved : {text, "\xEF\xBB\xBF" + replace_all(text, "\n", "\r\n")}) {
    const EnvironmentOptions options = read(saved);
    EXPECT_TRUE(options.image == "node:24-slim" && options.pull_policy == PullPolicy::never);
    EXPECT_EQ(options.prepare.at(1).text() + options.prepare.at(2).text(), "b\ncd\ne");
    EXPECT_EQ(options.network, NetworkPolicy{.allow = {"a.test"}});
    EXPECT_EQ(options.prepare_network, NetworkPolicy{.allow = {"c.test"}});
    EXPECT_THAT(options.secrets, ElementsAre(Secret{"KEY", "https://b.test"}));
    EXPECT_THAT(options.env.at("WHERE"), testing::ContainsRegex(R"(bin.*/\$\{PLAIN\}/\$HOME)"));
  }
  EXPECT_EQ(read("[environment]\nallow = []").network, NetworkPolicy{});
  EXPECT_FALSE(read("").network);
}

TEST_F(Project, AMistakeNamesTheFileTheLineAndTheKey) {
  const std::map<std::string, std::string> mistakes{
      {"prepar = []", "environment.prepar: there is no such key; did you mean 'prepare'?"},
      {"pullPolicy = 'never'",
       "environment.pullPolicy: there is no such key; did you mean 'pull_policy'?"},
      {"zebra = 1", "environment.zebra: there is no such key; use one of provider, image"},
      {"[enviroment]", "enviroment: there is no such key; did you mean 'environment'?"},
      {"pull_policy = 'alway'",
       "environment.pull_policy: it cannot be 'alway'; did you mean 'always'?"},
      {"network = 'deny_all'",
       "environment.network: it cannot be 'deny_all'; did you mean 'deny-all'?"},
      {"prepare = 'make'", "environment.prepare: it must be a list"},
      {"env = { PORT = 80 }", "environment.env.PORT: it must be text"},
      {"env = ['A=1']", "environment.env: it must be a table"},
      {"env = { A = '${NO SUCH}' }", "environment.env.A: write a variable of the host as ${NAME}"},
      {"allow = ['https://a.test']", "environment.allow: 'https://a.test' is not a valid"},
      {"secrets = ['KEY']", "environment.secrets: a secret is VAR@URL"},
      {"provider = 'cloud'", "environment.provider: no such provider"},
      {"image = node", "at 'image'"}};
  for (const auto& mistake : mistakes)
    EXPECT_FAILS(invalid_input, "sandfork.toml:3: " + mistake.second,
                 read("[environment]\n\n" + mistake.first));
  EXPECT_FAILS(invalid_input, ":1: image: it belongs below a line [environment]",
               read("image = 'a'"));
  EXPECT_FAILS(invalid_input, "not UTF-8", read("\xFF\xFE[\0e\0"s));
}

TEST_F(Project, InitWritesOneThatWorks) {
  const HostResult result = shell(R"sh(
    sandfork init >/dev/null
    sandfork init && exit 1
    template=$(sandfork prepare)
    cd sandbox/workspace
    [[ $(sandfork prepare 2>&1) == "$template" ]]
    id=$(sandfork open $session --network deny-all)
    sandfork stop $session
    sandfork exec $session -- sh -c 'python3 hello.py; git status -s; ls ~/.agents/skills/*'
    [[ $(sandfork open $session) == "$id" && $(sandfork open child --parent $session) == "$id" ]]
    sandfork inspect $id --json | jq -c "[.from == \"$template\", .network.mode, .idle_ms]")sh");
  EXPECT_EQ(result.out, "Hello from /workspace\nSKILL.md\n[true,\"deny-all\",300000]\n")
      << result.err;
}

TEST_F(Project, AFailedStepShowsItsOutputAndTheWayIn) {
  read(
      "[environment]\nprepare = ['true', 'echo half > state; expr 6 \\* 7; expr 6 \\* 8 >&2; exit "
      "3']");
  const HostResult result = shell(R"(sandfork prepare 2>log || echo $?
    grep -cE 'sandfork: 4[28]$|step 2 of 2.*exited with 3' log
    echo 'cat state' | $(grep -o 'sandfork shell.*' log))");
  EXPECT_EQ(result.out, "1\n3\nhalf\n") << result.err;
}

TEST_F(Project, MatplotlibIsPreparedOnceAndDrawsWithNoNetwork) {
  // The names are allowed since they may lead to a mirror at a private address.
  read(R"([environment]
    prepare = ["sudo apt-get update && sudo apt-get install -y python3-venv",
               "python3 -m venv /workspace/.venv",
               "/workspace/.venv/bin/pip install matplotlib==3.10.8"]
    prepare_allow = ["deb.debian.org", "security.debian.org", "pypi.org", "files.pythonhosted.org"])");
  const HostResult result = shell(R"(sandfork prepare --trust-host-ca >/dev/null
    sandfork open $session --network deny-all >/dev/null
    sandfork exec $session -- .venv/bin/python -c 'import matplotlib.pyplot as p; p.plot([1, 4]); p.savefig("plot.png")'
    sandfork stop $session
    sandfork cp $(sandfork open $session):plot.png - | head -c 4)");
  EXPECT_EQ(result.out, "\x89PNG") << result.err;
}

}  // namespace
}  // namespace sandfork::test
