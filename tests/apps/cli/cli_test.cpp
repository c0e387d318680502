// Tests of the real `sandfork` program, run from a shell.
#include "api/home.hpp"
#include "base/ids.hpp"
#include "base/log.hpp"
#include "support/support.hpp"

namespace sandfork::test {
namespace {

using testing::MatchesRegex;

class Cli : public testing::Test {
 protected:
  /// Runs a script in a folder of its own, with `$box` as the name of a new sandbox.
  HostResult shell(const std::string& script, const std::string& input = "") const {
    return run_on_host("PATH=" + built_program("") + ":$PATH; box=" + name_ + "; cd " +
                           dir_.path().string() + "; " + script,
                       input);
  }

  std::string out(const std::string& script) const {
    const HostResult result = shell("set -eo pipefail; " + script);
    EXPECT_EQ(result.status, 0) << script << "\n" << result.err;
    return result.out;
  }

  void SetUp() override {
    ASSERT_THAT(out("sandfork create --name $box --label test=$box --network deny-all"),
                MatchesRegex("sb-[0-9a-f]{16}\n"));
  }

  void TearDown() override { out("sandfork rm $box; sandfork snapshot rm $box.saved"); }

 private:
  std::string name_ = random_id("cli") + ".box";
  TempDir dir_;
};

TEST_F(Cli, ExecPassesOnStreamsAndStatus) {
  const HostResult result = shell(
      "sandfork exec --env A='[1,2]' --cwd /tmp --user root $box -- sh -c "
      "'echo $A $PWD $USER \"$@\"; cat; echo err >&2; exit 3' sh --help -- '[a,b]'",
      "unasked");
  EXPECT_EQ(result.out, "[1,2] /tmp root --help -- [a,b]\n");
  EXPECT_EQ(result.err, "err\n");
  EXPECT_EQ(result.status, 3);

  const std::string input = random_bytes(5'000'000);
  EXPECT_TRUE(shell("sandfork exec -i $box -- cat", input).out == input);
}

TEST_F(Cli, ExecAndRunHaveTheShellsStatuses) {
  EXPECT_EQ(shell("sandfork exec --timeout 50ms $box -- sleep 1000").status, 124);
  EXPECT_EQ(shell("sandfork exec no-such-box -- true").status, 125);
  EXPECT_EQ(shell("sandfork exec --bogus $box -- true").status, 125);
  EXPECT_EQ(shell("sandfork run --pull never --image no-such-image -- true").status, 125);
  EXPECT_EQ(shell("sandfork exec $box -- /etc").status, 126);
  EXPECT_EQ(shell("sandfork run -- no-such-program").status, 127);
  EXPECT_EQ(out("sandfork run --label run=$box -- echo hi; sandfork ls --label run=$box --json"),
            "hi\n[]\n");
}

TEST_F(Cli, AMistakeGetsOneLineThatNamesIt) {
  const std::vector<std::pair<std::string, std::string>> mistakes{
      {"frob", "'frob'"},
      {"snapshot frob", "'frob'"},
      {"create --bogus", "'--bogus'"},
      {"create extra", "'extra'"},
      {"create --name", "--name"},
      {"create --name a --name b", "--name"},
      {"create --name $'a\\nb'", "'a\\nb'"},
      {"create --name $box", "taken"},
      {"create --name ''", "name"},
      {"create --user ''", "user"},
      {"create --cwd relative", "'relative'"},
      {"create --env NOVALUE", "'NOVALUE'"},
      {"create --provider cloud", "'cloud'"},
      {"create --network some", "'some'"},
      {"create --allow https://a.test", "'https://a.test'"},
      {"create --host-port 70000", "'70000'"},
      {"create --secret KEY", "VAR@URL"},
      {"create --secret NO_SUCH_KEY@https://a.test", "NO_SUCH_KEY"},
      {"port $box 80 --close --any-user", "--close"},
      {"network $box --deny 10.0.0.1/8", "'10.0.0.1/8'"},
      {"port $box http", "'http'"},
      {"create --from no-such-snapshot", "'no-such-snapshot'"},
      {"exec $box ls", "after --"},
      {"exec $box", "after --"},
      {"exec --timeout 5 $box -- true", "500ms"},
      {"fork $box -n 0", "'0'"},
      {"cp a b", "ID:PATH"},
      {"cp missing $box:", "'missing'"},
      {"logs $box proc", "'proc'"},
      {"rm", "ID"},
      {"create --memory 1X", "'1X'"},
      {"create --memory 512", "16M"},
      {"create --cpus two", "'two'"},
      {"create --rename-assist no", "on or off"},
      {"rollback $box missing", "'missing'"},
      {"diff missing", "'missing'"},
      {"snapshot export missing file", "'missing'"},
      {"snapshot import /dev/null", "'/dev/null'"},
      {"create --from $box", "that is a sandbox"},
      {"create > /dev/full", "stdout"},
      {"image import missing.tar name", "'missing.tar'"},
      {"completion csh", "'csh'"},
  };
  const std::string before = out("sandfork ls");
  for (const auto& [arguments, cause] : mistakes) {
    const HostResult result = shell("sandfork " + arguments);
    EXPECT_NE(result.status, 0) << arguments;
    EXPECT_EQ(result.out, "") << arguments;
    EXPECT_THAT(result.err, testing::AllOf(MatchesRegex("sandfork: [^\n]*\n"), HasSubstr(cause)));
  }
  EXPECT_EQ(out("sandfork ls"), before);
}

TEST_F(Cli, BackgroundProcesses) {
  EXPECT_EQ(out(R"sh(
    p=$(sandfork exec -d $box -- sh -c 'echo up; until [ -e go ]; do sleep 0.01; done; echo down')
    until [ "$(sandfork logs $box $p)" ]; do sleep 0.01; done
    sandfork ps $box --json | jq -r --arg p $p '.[] | select(.id == $p) | .status'
    sandfork exec $box -- touch go; sandfork logs -f $box $p
    p=$(sandfork exec -d $box -- sleep 1000); sandfork kill $box $p
    p=$(sandfork exec -d $box -- sleep 1000); sandfork kill -s TERM $box $p; sandfork logs -f $box $p
    sandfork ps $box --json | jq -c 'map(.exit_code)')sh"),
            "running\nup\ndown\n[0,137,143]\n");
}

TEST_F(Cli, ABackgroundCommandThatCannotStartFailsAsInTheForeground) {
  const std::vector<std::tuple<std::string, int, std::string>> cases{
      {"$box -- no-such-program", 127, "no-such-program: command not found"},
      {"-t $box -- no-such-program", 127, "no-such-program: command not found"},
      {"$box -- /etc/passwd", 126, "Permission denied"},
      {"--cwd /missing $box -- true", 125, "'/missing'"},
      {"--user stranger $box -- true", 125, "'stranger'"}};
  for (const auto& [arguments, status, reason] : cases) {
    const HostResult result = shell("sandfork exec -d " + arguments);
    EXPECT_EQ(result.status, status) << arguments;
    EXPECT_EQ(result.out, "") << arguments;
    EXPECT_THAT(result.err, HasSubstr(reason));
  }
  EXPECT_THAT(out("sandfork exec -d $box -- sh -c 'exit 127'"), MatchesRegex("proc-.*\n"));
}

TEST_F(Cli, WaitExitsWithTheStatusOfTheProcess) {
  EXPECT_EQ(out(R"sh(
    try() { sandfork wait "$@" > json || echo $?; jq -c '[.status, .exit_code, .timed_out]' json; }
    p=$(sandfork exec -d $box -- sh -c 'until [ -e go ]; do sleep 0.01; done; seq 999999; exit 3')
    try --timeout 20ms --json $box $p
    sandfork completion bash -- wait $box '' | grep -cx $p
    (sleep 0.1; sandfork exec $box -- touch go) &
    try --json $box $p
    try --timeout 1ms $box $(jq .pid json)
    try $box $(sandfork exec -d $box -- true)
    try $box $(sandfork exec -d $box -- sh -c 'kill $$')
    try --json $box $(sandfork exec -d --timeout 50ms $box -- sleep 1000)
    try $box proc-missing)sh"),
            "124\n[\"running\",null,false]\n1\n3\n[\"exited\",3,false]\n3\n143\n"
            "124\n[\"exited\",137,true]\n125\n");
}

TEST_F(Cli, ListingsCannotSteerTheTerminal) {
  const std::string listings = out(
      R"(sandfork exec -d $box -- echo $'\e[2J\xc2\x9b\xff'; sandfork ps $box; sandfork ps $box --json)");
  EXPECT_THAT(listings, HasSubstr("echo \\x1b[2J\\xc2\\x9b\\xff"));
  EXPECT_EQ(listings.find_first_of("\x1b\x9b\xff"), std::string::npos);
}

TEST_F(Cli, ACommandEndsWithItsClient) {
  EXPECT_EQ(out(R"sh(
    for signal in TERM KILL; do
      rm -f up; sandfork exec $box -- sh -c 'trap "exit 9" TERM; sleep 1000 & echo up; wait' > up &
      until [ -s up ]; do sleep 0.01; done; kill -$signal $!; wait $! || echo $?
      while sandfork exec $box -- pgrep -x sleep > /dev/null; do sleep 0.01; done
    done
    sandfork exec $box -- yes | head -1 || true)sh"),
            "9\n137\ny\n");
}

TEST_F(Cli, CtrlCEndsTheClientAsItEndsTheCommand) {
  EXPECT_EQ(out(R"sh(python3 -c '
import subprocess, sys
client = subprocess.Popen(["env", "--default-signal=INT", "sandfork", "exec", sys.argv[1], "--", "sh", "-c",
                           "echo; exec sleep 1000"], stdout=subprocess.PIPE)
client.stdout.readline(); client.send_signal(2); print(client.wait())' $box)sh"),
            "-2\n");
}

TEST_F(Cli, CpAndExecReadAndWriteStreams) {
  EXPECT_EQ(out("echo text | sandfork cp - $box:file; sandfork cp $box:file -"), "text\n");
  EXPECT_EQ(
      out("printf unended | sandfork exec -it $box -- sh -c 'cat > file'; sandfork cp $box:file -"),
      "unendedunended");
}

TEST_F(Cli, RemovingNothingSucceedsAndSaysSo) {
  const HostResult result = shell("sandfork snapshot rm $box");
  EXPECT_EQ(result.status, 0);
  EXPECT_THAT(result.err, HasSubstr("there was no snapshot"));
}

TEST_F(Cli, CpFollowsTheRulesOfCp) {
  EXPECT_EQ(
      out(R"(mkdir -p tree/sub back; echo text > tree/sub/file; echo colon > a:b
    sandfork cp tree $box:/workspace; sandfork cp tree $box:renamed; sandfork cp tree/. $box:tree/sub
    sandfork cp ./a:b $box:new/
    sandfork cp $box:/workspace/. back; sandfork cp $box:renamed back; sandfork cp $box:new/a:b one
    find back one -type f | LC_ALL=C sort)"),
      "back/new/a:b\nback/renamed/sub/file\nback/tree/sub/file\nback/tree/sub/sub/file\none\n");
}

TEST_F(Cli, SnapshotsForksAndShells) {
  EXPECT_EQ(out(R"(sandfork exec $box -- sh -c 'echo saved > file'
    id=$(sandfork snapshot create $box --name $box.saved --sync)
    sandfork snapshot ls --json | jq --arg id $id 'map(.id) | index($id) != null'
    echo 'cat file; rm file' | sandfork shell $box.saved
    sandfork run --from $id -- cat file
    forks=$(sandfork fork $box -n 2)
    for fork in $forks; do echo cat file | sandfork shell $fork; done
    sandfork rm $forks; sandfork rm $forks)"),
            "true\nsaved\nsaved\nsaved\nsaved\n");
}

TEST_F(Cli, TimeTravel) {
  EXPECT_EQ(
      out(R"sh(echo old | sandfork cp - $box:file; sandfork snapshot create $box --name $box.saved > /dev/null
    printf 'new\033\n' | sandfork cp - $box:file; sandfork exec $box -- mkdir $'a\nb'
    sandfork pause $box; sandfork ls --label test=$box | grep -c paused
    sandfork diff $box $box.saved; sandfork diff $box.saved --json | jq -r '.[] | .kind + .id'
    script -qc "sandfork diff -p $box $box.saved" /dev/null | tail -1
    sandfork resume $box; sandfork rollback $box $box.saved; sandfork cp $box:file -)sh"),
      "1\nA /workspace/a\\nb/\nM /workspace/file\nadded/workspace/file\n+new\\x1b\r\nold\n");
}

TEST_F(Cli, LimitsShowInInspectAndExplainAKill) {
  EXPECT_EQ(
      out(R"sh(id=$(sandfork create --cpus 1 --memory 64m --pids 30 --disk 1.5GiB --ttl 1h 2> notices); trap 'sandfork rm $id' EXIT
    sandfork exec $id -- python3 -c 'import time; a = b"x" * (200 << 20); time.sleep(60)' 2>&1 || echo $?
    sandfork inspect $id --json > json; jq -c '.limits, .usage.memory_kills' json
    [ $(grep -c cgroup notices) = $(jq '[.usage.enforcement | .cpus, .memory | select(. != "cgroup")] | length' json) ])sh"),
      "sandfork: the command was killed: the sandbox is out of memory\n137\n"
      "{\"cpus\":1,\"disk\":1610612736,\"memory\":67108864,\"pids\":30,\"ttl_ms\":3600000}\n1\n");
}

TEST_F(Cli, AFractionOfACpuIsEnforcedOrRefused) {
  const HostResult result =
      shell("id=$(sandfork create --cpus 0.5) && sandfork inspect $id && sandfork rm $id");
  EXPECT_THAT(result.out + result.err,
              HasSubstr(result.status == 0 ? "limit 0.5 (cgroup)" : "needs a cgroup"));
}

TEST_F(Cli, TheStoreIsMeasuredCheckedAndCollected) {
  EXPECT_EQ(out("sandfork df --json | jq -r '.[].id' | xargs; sandfork gc > /dev/null; sandfork "
                "check --json"),
            "images snapshots sandboxes trash\n[]\n");
}

TEST_F(Cli, StopAndStartShowInListings) {
  EXPECT_EQ(out(R"(sandfork stop $box; sandfork ls --label test=$box --json | jq -r '.[].status'
    sandfork start $box; sandfork inspect $box --json | jq -r '.status, .network.mode'
    sandfork ls | grep -c "$box  *running  *default")"),
            "stopped\nrunning\ndeny-all\n1\n");
}

TEST_F(Cli, AShellGetsTheUsersTerminalAndGivesItBack) {
  const HostResult result = shell(
      R"sh(script -qec "stty rows 33 cols 99; before=\$(stty -g); sandfork shell $box; echo status \$?
                      [ \$(stty -g) = \$before ] && echo restored" /dev/null < <(cat; sleep 1))sh",
      "stty size; exit 5\n");
  EXPECT_THAT(result.out, testing::AllOf(HasSubstr("33 99"), HasSubstr("status 5\r\nrestored")));
}

TEST_F(Cli, ImagesComeFromFilesOrPipes) {
  EXPECT_EQ(
      out(R"sh(tar -c --owner=0 --group=0 -C "$(dirname "$(command -v sandfork)")" sandfork-probe |
      sandfork image import - $box > id
    sandfork image ls --json | jq -r --arg id $(cat id) '.[] | select(.id == $id) | .size > 0'
    sandfork run --image $box -- /sandfork-probe cat /proc/sys/kernel/hostname
    sandfork image rm $box $box; sandfork image ls | grep -c $box || true)sh"),
      "true\nsandbox\n0\n");
}

TEST_F(Cli, BenchPrintsEveryStage) {
  EXPECT_EQ(out(R"sh(before=$(sandfork ls; sandfork snapshot ls)
    sandfork bench snapshot-restore --trials 3 --parallel 2 --json | jq -c '.results[] |
      [.provider, .successes, (.stages | keys), all(.stages[]; .ci95_ms[0] <= .median_ms and .median_ms <= .p95_ms)]'
    [ "$before" = "$(sandfork ls; sandfork snapshot ls)" ])sh"),
            R"(["local",3,["load_runtimes","restore","snapshot","total"],true])"
            "\n");
}

TEST_F(Cli, BenchRunsEveryProcedureItLists) {
  EXPECT_EQ(out(R"sh(sandfork bench --json | jq -r '.[] | .id, .variants[0] // ""' |
    while read -r name && read -r variant; do
      sandfork bench $name ${variant:+--variant $variant} --trials 1 --json |
        jq -j '.procedure, " ", (.results[] | .successes, .trials[].remark // ""), "; "'
    done)sh"),
            "snapshot-restore 1; fork 1; interactive 1; burst 1; exec 1; files 1; size 1; depth 1; "
            "live 1; ahead 1; sync 1; cold 1; carry-on 1; cycles 1; live-changes 1; live-copy 1; "
            "live-writer 1; live-rename 1; live-history 1; live-churn 1; live-work 1; ");
}

TEST_F(Cli, BenchPrintsARankingAndAChartAndKeepsTheTrials) {
  const std::string text = out(R"sh(sandfork bench depth --variant 10 --trials 3 --out new/raw.json
    jq -c '.results[].trials | map(.deletion)' new/raw.json)sh");
  for (const char* part : {"network deny-all", "\n1     local, 10  3 of 3     total", "(worst)",
                           "█ snapshot  ▒ restore", R"(["confirmed","confirmed","confirmed"])"})
    EXPECT_THAT(text, HasSubstr(part));
  EXPECT_THAT(shell("sandfork bench sped").err, HasSubstr("only snapshot-restore, fork"));
  EXPECT_THAT(shell("sandfork bench burst --variant 7").err, HasSubstr("only 5, 10, 20, 50"));
}

TEST_F(Cli, BenchShowsEachFigureWithItsUnit) {
  const std::string text =
      out(R"sh(sandfork bench live-churn --variant 5x2M-rewritten --trials 1 --out raw.json
    jq -c '.results[] | [.stages.disk_peak | .unit, has("median_mib", "median_ms")] +
      [.trials[0].stages | has("disk_peak_mib", "freeze_ms")]' raw.json)sh");
  EXPECT_THAT(text, testing::ContainsRegex("disk_peak +[0-9.]+ MiB +- +[0-9.]+ MiB"));
  EXPECT_THAT(text, HasSubstr(R"(["MiB",true,false,true,true])"));
}

TEST_F(Cli, BenchListsAMillionFilesOnlyOnRequest) {
  EXPECT_EQ(out(R"sh(sandfork bench --json |
    jq -c '.[] | select(.id == "live-changes") | .variants, .on_request')sh"),
            "[\"200-files\",\"100000-files\"]\n[\"1000000-files\"]\n");
  EXPECT_THAT(shell("sandfork bench live-changes --variant 7").err, HasSubstr(", 1000000-files"));
}

TEST_F(Cli, DoctorPassesHereAndNamesWhatIsMissing) {
  EXPECT_EQ(out("sandfork doctor --json | jq -r '.[-1] | .id, .verdict'"), "network\nok\n");
  EXPECT_THAT(shell("program=$(command -v sandfork); PATH=/nowhere $program doctor").out,
              HasSubstr("fix: sudo apt-get install mmdebstrap"));
  EXPECT_EQ(shell("SANDFORK_HOME=/dev/null/home sandfork doctor").status, 1);
}

TEST_F(Cli, DoctorAndInspectPointToTheLog) {
  const std::string log = log_path(resolve_home({}));
  for (const char* script :
       {"sandfork doctor | grep ' log '", "sandfork inspect $box | grep '^log '",
        R"sh(sandfork doctor --json | jq -r '.[] | select(.id == "log") | .found')sh",
        "sandfork inspect $box --json | jq -r .log"})
    EXPECT_THAT(out(script), HasSubstr(log)) << script;
}

TEST_F(Cli, CompletionWorksInEachShell) {
  EXPECT_EQ(
      out(R"sh(eval "$(sandfork completion bash)"
    try() { COMP_WORDS=(sandfork "$@"); COMP_CWORD=$#; _sandfork sandfork "${!#}"; echo "${COMPREPLY[*]}"; }
    try sn; try snapshot ''; try exec --t; try serve --l; [ "$(try stop ${box%?})" = $box ]
    fish -c 'sandfork completion fish | source; complete -C "sandfork image i"'
    zsh -fc 'compdef() { :; }; compadd() { print ${(P)2}; }; eval "$(sandfork completion zsh)"
             words=(sandfork completion ""); CURRENT=3; _sandfork')sh"),
      "snapshot\ncreate ls export import rm\n--tty --timeout\n--listen\nimport\nbash fish zsh\n");
}

TEST_F(Cli, TheExampleRuns) {
  EXPECT_EQ(out("example-branches"), "a + b fails\na * b passes\na ** b fails\n");
}

}  // namespace
}  // namespace sandfork::test
