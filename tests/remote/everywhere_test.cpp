// Tests that the same commands work on all eight providers when only `--provider` changes.
#include "base/sys/process.hpp"
#include "base/text/strings.hpp"
#include "remote/test_project.hpp"

namespace sandfork::test {
namespace {

class Everywhere : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    ASSERT_TRUE(environment_variable("WORLD")) << "run this under tests/world/enter";
  }

  TestProject project{GetParam()};
  Capabilities capabilities = make_provider(GetParam()).capabilities();
};

TEST_P(Everywhere, TheExampleRuns) {
  EXPECT_EQ(project.output("example-anywhere $P"), "hello world\nHELLO WORLD\n");
}

TEST_P(Everywhere, ANameOrAnIdIsEnoughToFindItsProvider) {
  EXPECT_EQ(project.output(
                R"sh(name=box-$$; trap 'sandfork rm $name; sandfork snapshot rm $name-saved' EXIT
    id=$(sandfork create --provider $P --name $name --label test=$name)
    echo copied > file; sandfork cp file $name:given
    sandfork exec $id -- cat given
    sandfork exec $name -- sh -c 'exit 7' || echo $?
    sandfork ls --label test=$name --json | jq -r --arg p $P '.[].provider == $p'
    sandfork snapshot create $name --name $name-saved > saved
    sandfork snapshot ls | grep -c $(cat saved)
    sandfork rm $id
    sandfork run --from $name-saved -- cat given
    sandfork ls --label test=$name --json | jq length)sh"),
            "copied\n7\ntrue\n1\ncopied\n0\n");
}

TEST_P(Everywhere, ASessionComesFromTheTemplateAndKeepsItsFiles) {
  project.write("sandfork.toml",
                "[environment]\nprovider = '" + GetParam() +
                    "'\nprepare = ['cat seed /proc/sys/kernel/random/uuid > made']");
  project.write("sandbox/workspace/seed", "seeded\n");
  EXPECT_EQ(project.output(
                R"sh(a=$(sandfork open a-$$) b=$(sandfork open b-$$); trap 'sandfork rm $a $b' EXIT
    [ "$(sandfork exec $a -- cat made)" = "$(sandfork exec $b -- cat made)" ]
    sandfork exec $a -- sh -c 'head -1 made > mine'
    sandfork inspect $a --json | jq -r .provider
    sandfork exec $(sandfork open a-$$) -- cat mine)sh"),
            GetParam() + "\nseeded\n");
}

TEST_P(Everywhere, ATemplateGetsTheChangesToTheWorkspaceAndTheSkills) {
  project.write("sandfork.toml", "[environment]\nprovider = '" + GetParam() + "'");
  project.write("sandbox/workspace/ballast", std::string(std::size_t{600} << 10U, 'b'));
  project.write("sandbox/workspace/old/file", "");
  project.write("sandbox/skills/old/SKILL.md", "");
  EXPECT_EQ(project.output(R"sh(sleep 0.1; sandfork prepare >&2
    mv sandbox/workspace/old sandbox/workspace/new; mv sandbox/skills/old sandbox/skills/new
    sandfork prepare 2>&1 | grep -c 'Copying the changes'
    a=$(sandfork open a-$$); trap 'sandfork rm $a' EXIT
    sandfork exec $a -- sh -c 'echo b* old* new/*; ls ~/.agents/skills')sh"),
            "1\nballast old* new/file\nnew\n");
}

TEST_P(Everywhere, AnEvalRunsAndItsTurnsCanBeReopened) {
  project.write("experiments/sh.toml", "[agent]\nkind = 'command'\nrun = 'sh'");
  project.write("evals/fix/workspace/answer", "41\n");
  project.write("evals/fix/workspace/gone", "");
  project.write("evals/fix/tests/check.sh", "grep -x 42 answer");
  project.write("evals/fix/eval.toml", R"(
[[turn]]
prompt = "test ! -e /tests && echo 42 > answer"
[[turn]]
prompt = "rm gone; ln -s answer link"
[[check]]
run = "sh /tests/check.sh"
[[check]]
file_changed = "answer"
)");
  EXPECT_EQ(project.output(R"sh(sandfork eval --provider $P --json > out; run=$(jq -r .run out)
    trap 'sandfork runs rm $run' EXIT
    cd .sandfork/runs/$run/sh/fix/1; jq -r '.provider, .verdict, .changes[].path' result.json
    grep '^[-+][0-9]' diff.patch; cd ~-
    sandfork run --from $(jq -r '.attempts[0].snapshots[0]' out) -- ls -I home  # Upstash's own.
    echo 'grep -x 43 answer' > evals/fix/tests/check.sh
    sandfork eval --regrade $run --json | jq -r '.attempts[0].verdict' || true)sh"),
            GetParam() + "\npassed\nanswer\ngone\nlink\n-41\n+42\nanswer\ngone\nfailed\n");
}

TEST_P(Everywhere, TheBenchmarkRunsAndSaysWhatItCouldNotConfirm) {
  const std::string network = capabilities.supports(Capability::network) ? "deny-all" : "allow-all";
  EXPECT_EQ(
      project.output("sandfork bench snapshot-restore --provider $P --trials 1 --network " +
                     network + " --json | jq -r '.results[].trials[] | .remark // .deletion'"),
      GetParam() == "local" ? "confirmed\n" : "not_checkable\n");
}

TEST_P(Everywhere, ItPassesItsCheckAndSkipsOnlyWhatItDoesNotDeclare) {
  const Json outcomes = Json::parse(project.output(R"sh(sandfork ls > before
    sandfork providers check $P --json; sandfork ls | cmp - before >&2)sh"));
  ASSERT_THAT(outcomes.items(), Not(IsEmpty()));
  for (const Json& outcome : outcomes.items()) {
    if (outcome["verdict"] == "passed") continue;
    EXPECT_THAT(outcome["reason"].text(), HasSubstr("does not declare")) << outcome.dump();
  }
}

INSTANTIATE_TEST_SUITE_P(, Everywhere, testing::ValuesIn(provider_names()),
                         [](const auto& each) { return each.param; });

}  // namespace
}  // namespace sandfork::test
