// Where the values of a sandbox's variables go, and where they do not.
#include "api/values/variables.hpp"

#include <rapidcheck/gtest.h>

#include "api/home.hpp"
#include "apps/cli/env_options.hpp"
#include "base/json/json.hpp"
#include "base/text/strings.hpp"
#include "support/own_store.hpp"

namespace sandfork::test {
namespace {

class Variables : public OwnStore {
 protected:
  void SetUp() override {
    OwnStore::SetUp();
    write_host_file(scratch / "project/sandfork.toml",
                    "[environment]\nimage = 'tiny'\n"
                    "env = { AUTH = 'Bearer ${TEST_TOKEN}', PLAIN = 'from-the-file' }");
  }

  /// `shown ID NAME` prints a variable of a sandbox, and `restored SNAPSHOT NAME` that of a
  /// restore.
  HostResult shell(const std::string& script) const {
    return run_on_host("PATH=" + built_program("") + ":$PATH; export SANDFORK_HOME=" +
                       home.string() + "; cd " + (scratch / "project").string() + R"sh(; set -e
      shown() { sandfork exec "$1" -- /probe cat /proc/self/environ | tr '\0' '\n' | grep "^$2=" || echo "no $2"; }
      restored() { shown "$(sandfork create --from "$1" "${@:3}")" "$2"; }
      )sh" + script);
  }

  /// The JSON at the start of an export.
  std::string record_in(const std::string& file) const {
    return shell("tar --zstd -xOf " + file + " sandfork-snapshot.json").out;
  }
};

TEST_F(Variables, AValueFromTheHostIsInNoSnapshotAndIsReadAgain) {
  const HostResult result = shell(R"sh(
    first=$(TEST_TOKEN=first-token sandfork prepare)
    [[ $(TEST_TOKEN=other-token sandfork prepare) != "$first" ]]
    [[ $(TEST_TOKEN=first-token sandfork prepare) == "$first" ]]
    TEST_TOKEN=first-token sandfork open main >/dev/null
    sandfork stop main
    shown "$(sandfork open main)" AUTH
    shown "$(sandfork fork main)" AUTH
    sandfork snapshot create "$(TEST_TOKEN=other-token sandfork fork main)" --name saved >/dev/null
    sandfork snapshot export saved with.tar --with-env
    TEST_TOKEN=later-token restored saved AUTH
    restored saved AUTH --env AUTH=given
    restored saved PLAIN --env AUTH=
    sandfork create --from saved || echo "status $?"
    grep -rl -e -token "$SANDFORK_HOME"/{store/snapshots,sessions,cache-1} .sandfork || echo nowhere)sh");
  EXPECT_EQ(result.out,
            "AUTH=Bearer first-token\nAUTH=Bearer first-token\nAUTH=Bearer later-token\n"
            "AUTH=given\nPLAIN=from-the-file\nstatus 2\nnowhere\n")
      << result.err;
  EXPECT_THAT(result.err, testing::ContainsRegex("always left out: AUTH.*TEST_TOKEN is not set"));
  EXPECT_THAT(record_in("with.tar"),
              testing::AllOf(HasSubstr("from-the-file"), Not(HasSubstr("Bearer"))));
  EXPECT_THAT(shell("sandfork prepare").err, HasSubstr("TEST_TOKEN is not set"));
}

TEST_F(Variables, AnImportNeverReadsTheImportersVariables) {
  const Snapshot made = create({.host_env = {{"WHERE", "${PATH}"}}}).snapshot();
  provider.export_snapshot(made, scratch / "file", {.with_env = true});
  std::string told;
  const Snapshot imported = provider.import_snapshot(
      scratch / "file", {.on_progress = [&](const Progress& progress) { told += progress.text; }});
  const SandboxInfo info = create({.from = imported}).info();
  EXPECT_TRUE(info.env.empty() && info.host_env.empty());
  EXPECT_THAT(told, HasSubstr("--env WHERE"));
}

TEST_F(Variables, AGivenValueIsShownAndShippedOnlyOnRequest) {
  const HostResult result = shell(R"sh(
    echo 'C=hush-of-file' > vars
    B=hush-of-shell sandfork create --image tiny --name box --env A=hush-of-option --env B --env-file vars >/dev/null
    sandfork snapshot create box --name saved >/dev/null
    for name in A B C; do restored saved $name; done
    { sandfork inspect box; sandfork inspect box --json; sandfork ls --json; } 2>&1 | grep -c hush || true
    sandfork inspect box --json | jq -c '[.env, .env_left_out]'
    sandfork inspect box --with-env | grep -c hush
    sandfork snapshot export saved without.tar
    sandfork snapshot export saved with.tar --with-env
    restored "$(sandfork snapshot import without.tar)" A
    restored "$(sandfork snapshot import with.tar)" A
    B=later sandfork exec --env B box -- /probe cat /proc/self/environ | grep -ac B=later
    sandfork create --image tiny --env NOT_SET_ANYWHERE || echo "status $?")sh");
  EXPECT_EQ(result.out,
            "A=hush-of-option\nB=hush-of-shell\nC=hush-of-file\n0\n[{},[\"A\",\"B\",\"C\"]]\n3\n"
            "no A\nA=hush-of-option\n1\nstatus 2\n")
      << result.err;
  EXPECT_THAT(result.err, HasSubstr("left out, since they may be secrets: A, B, C; --with-env"));
  EXPECT_THAT(record_in("without.tar"),
              testing::AllOf(HasSubstr("\"format\""), Not(HasSubstr("hush"))));
}

TEST(FormatOne, ASnapshotKeepsItsVariablesAndAnExportOnlyThoseOfItsImage) {
  const Provider provider = local();
  const TempDir dir;
  const Snapshot made = create_sandbox({.provider = provider, .env = {{"KEY", "hush"}}}).snapshot();
  const fs::path file = fs::path(resolve_home({})) / "store/snapshots" / made.id / "record.json";
  const Json record = Json::parse(read_host_file(file));
  const Json settings =
      record["settings"].with({{"image_env", {}}, {"host_env", {}}, {"trusts_host_ca", {}}});
  write_host_file(file, record.with({{"format", 1}, {"settings", settings.compact()}}).dump());

  const SandboxInfo info = create_sandbox({.provider = provider, .from = made}).info();
  EXPECT_EQ(info.env.at("KEY") + " " + info.image_env.at("LANG"), "hush C.UTF-8");
  EXPECT_THAT(given_variables(info.env, info.image_env), ElementsAre("KEY"));
  provider.delete_snapshot(made);
}

TEST(Expansion, ReadsVariablesAndDefaults) {
  EXPECT_EQ(expand_variables("${NOT_SET_ANYWHERE:-a b}$${X}$Y"), "a b${X}$Y");
  EXPECT_EQ(expand_variables("${PATH:-no}"), getenv("PATH"));
  EXPECT_FALSE(try_expand_variables("${PATH}${NOT_SET_ANYWHERE}"));
  EXPECT_THAT(variables_in("${A}$${B}${C:-d}"), ElementsAre("A", "C"));
  for (const char* text : {"${", "${}", "${A B}", "${:-x}"})
    EXPECT_FAILS(invalid_input, "write a variable of the host as", variables_in(text));
}

TEST(EnvFile, IsReadTheSameHoweverItWasSaved) {
  const std::string text =
      "# A comment\n\nA=1\nexport B = two words  # and a comment\nC='#$x \\n'\nD=\"a\\n\\\"b\"\n"
      "E=\"one\ntwo\"\nF=\nG=a#b=c\nPATH\nH= # nothing\nA=last";
  const Env wanted{{"A", "last"},   {"B", "two words"}, {"C", "#$x \\n"},
                   {"D", "a\n\"b"}, {"E", "one\ntwo"},  {"F", ""},
                   {"G", "a#b=c"},  {"H", ""},          {"PATH", getenv("PATH")}};
  for (const std::string& saved : {text, text + "\n", replace_all(text, "\n", "\r"),
                                   "\xEF\xBB\xBF" + replace_all(text, "\n", "\r\n")})
    EXPECT_EQ(cli::parse_env_file(saved, "f"), wanted);
}

TEST(EnvFile, AMistakeNamesTheLineAndNoValue) {
  for (const std::string line :
       {"A=\"hush", "A='x'hush", "hush hush=1", "=hush", "hush", "A: hush"}) {
    try {
      cli::parse_env_file("\n" + line, "f");
      ADD_FAILURE() << line;
    } catch (const Error& error) {
      EXPECT_THAT(error.what(),
                  testing::AllOf(testing::StartsWith("f:2: "), Not(HasSubstr("hush"))));
    }
  }
  EXPECT_FAILS(invalid_input, "not UTF-8", cli::parse_env_file("\xFF\xFE"s + "A\0=\0"s, "f"));
}

RC_GTEST_PROP(EnvFile, AnyValueSurvivesDoubleQuotes, ()) {
  const auto value = *rc::gen::container<std::string>(rc::gen::elementOf("a \t\r\n\"'\\#=$n"s));
  const std::string escaped =
      replace_all(replace_all(replace_all(value, "\\", "\\\\"), "\"", "\\\""), "\r", "\\r");
  RC_ASSERT(cli::parse_env_file("A=\"" + escaped + "\"\nB=1", "f") ==
            (Env{{"A", value}, {"B", "1"}}));
}

}  // namespace
}  // namespace sandfork::test
