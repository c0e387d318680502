// Tests of the choice between the light program and the heavy one.
#include "support/support.hpp"

namespace sandfork::test {
namespace {

/// A copy of the installation in which `sandfork-heavy` can be replaced.
class CliProgram : public testing::Test {
 protected:
  void SetUp() override {
    const HostResult result =
        shell("mkdir -p bin libexec/sandfork; cp " + built_program("sandfork") + " bin; ln -s " +
              built_program("../libexec/sandfork") + R"sh(/* libexec/sandfork; rm $heavy
      printf '#!/bin/sh\necho heavy "$@"\n' > $heavy; chmod +x $heavy)sh");
    ASSERT_EQ(result.status, 0) << result.err;
  }

  HostResult shell(const std::string& script) const {
    return run_on_host("set -e; cd " + dir_.path().string() +
                       "; PATH=$PWD/bin:$PATH; heavy=libexec/sandfork/sandfork-heavy; " + script);
  }

  /// Runs a script with an empty store, which it may fill with made-up records.
  HostResult in_empty_store(const std::string& script) const {
    return shell("export SANDFORK_HOME=$PWD/store; " + script);
  }

  /// Expects the heavy program to get these words, and the light one to print nothing before that.
  void expect_heavy(const std::string& words) const {
    const HostResult result = in_empty_store("sandfork " + words);
    EXPECT_EQ(result.err + result.out, "heavy " + words + "\n");
  }

 private:
  TempDir dir_;
};

TEST_F(CliProgram, LocalCommandsStayInTheLightProgram) {
  const HostResult result = shell(R"sh(box=light-$$
    sandfork create --name $box --provider local --network deny-all > /dev/null
    trap 'sandfork rm $box; sandfork snapshot rm $box.saved' EXIT
    printf '[environment]\nprovider = "docker"\n' > sandfork.toml
    sandfork exec $box -- echo light
    echo text | sandfork cp - $box:file
    sandfork snapshot create $box --name $box.saved | cut -c 1-5
    sandfork run --from $box.saved -- cat file)sh");
  EXPECT_EQ(result.out, "light\nsnap-\ntext\n") << result.err;
  EXPECT_THAT(in_empty_store("sandfork ls; sandfork snapshot ls; sandfork gc").out,
              testing::Not(HasSubstr("heavy")));
}

TEST_F(CliProgram, TheLightProgramLoadsNoLargeLibrary) {
  const std::string libraries = shell("ldd bin/sandfork").out;
  EXPECT_THAT(libraries, HasSubstr("libc.so"));
  for (const char* name : {"libcurl", "libarchive", "libssl", "libcrypto"})
    EXPECT_THAT(libraries, testing::Not(HasSubstr(name)));
}

TEST_F(CliProgram, ACommandOrAnArgumentChoosesTheHeavyProgram) {
  for (const char* words :
       {"eval --only x", "help serve", "runs ls", "completion bash -- serve --l",
        "shell --with-tests x", "create --provider docker", "gc --provider docker",
        "run --from docker-snap-0123456789abcdef -- true", "stop docker-sb-0123456789abcdef",
        "cp file docker-sb-0123456789abcdef:", "snapshot export e2b-snap-0123456789abcdef file",
        "image tag docker-img-0123456789abcdef name",
        // The local sandbox comes first, and must not be handled by both programs.
        "rm missing docker-sb-0123456789abcdef"})
    expect_heavy(words);
}

TEST_F(CliProgram, TheProjectsProviderChoosesTheHeavyProgram) {
  shell(R"sh(printf '[environment]\nprovider = "docker"\n' > sandfork.toml)sh");
  expect_heavy("prepare");
  expect_heavy("open name");
}

TEST_F(CliProgram, TheNameOfARemoteSessionChoosesTheHeavyProgram) {
  shell(
      R"sh(mkdir -p store/sessions/work; echo '{"format": 1, "provider": "docker", "project": "ab",
    "sandbox": "elsewhere"}' > store/sessions/work/docker-ab.json)sh");
  expect_heavy("exec work -- true");
  EXPECT_THAT(in_empty_store("sandfork exec other -- true").err, HasSubstr("'other'"));
}

TEST_F(CliProgram, ABuildForEvalsOnlySaysWhatItLeavesOut) {
  shell("cp " + built_program("sandfork-evals-only") + " $heavy");
  EXPECT_EQ(in_empty_store("sandfork runs ls --json").out, "[]\n");
  for (const char* words : {"serve", "bench --help", "providers check local", "eval --ray auto",
                            "create --provider docker"}) {
    const HostResult result = in_empty_store(std::string("sandfork ") + words);
    EXPECT_NE(result.status, 0) << words;
    EXPECT_THAT(result.err, HasSubstr("; run scripts/build")) << words;
  }
}

}  // namespace
}  // namespace sandfork::test
