// An attempt's changes and patches, checked with the real git.
#include <random>

#include "agents/install/extensions.hpp"
#include "base/text/strings.hpp"
#include "diff/patch_text.hpp"
#include "evals/attempt/attempt_recorder.hpp"
#include "evals/eval_project.hpp"
#include "support/plain_provider.hpp"

namespace sandfork::test {
namespace {

using testing::StartsWith;

/// The parameter says whether the provider compares snapshots, or the workspace is copied.
// NOLINTNEXTLINE(misc-multiple-inheritance): this is how a fixture gets a parameter.
class Diffs : public EvalProject, public testing::WithParamInterface<bool> {
 protected:
  /// Sets up a workspace, and has an agent run each of the scripts as a turn.
  Attempt work(const std::string& start, const std::vector<std::string>& turns) {
    const Experiment experiment = read("[agent]\nkind = 'command'\nrun = 'bash -e'");
    sandbox = std::make_unique<Sandbox>(
        create_sandbox({.provider = GetParam() ? local() : plain_provider(),
                        .network = NetworkPolicy{NetworkMode::deny_all}}));
    experiment.agent.install(*sandbox);
    bash("git config --global user.name a; git config --global user.email a@b; " + start);
    start_ = sandbox->snapshot();
    Attempt attempt{.run = "diffs", .setup = setup_text};
    evals::AttemptRecorder recorder(experiment, sandbox.get(), false, {}, attempt);
    for (const std::string& turn : turns)
      EXPECT_TRUE(recorder.converse(turn, {}, {})) << attempt.reason << "\n" << turn;
    recorder.finish();
    return attempt;
  }

  std::string bash(const std::string& script) const {
    return output_of(*sandbox, {"bash", "-ec", script});
  }

  /// A new sandbox with the starting workspace, to which git has applied the patches.
  Sandbox patched(const std::vector<std::string>& patches) const {
    Sandbox copy = create_sandbox({.provider = local(), .from = start_});
    for (const std::string& patch : patches) {
      const RunResult result = copy.run("git apply --allow-empty", {.input = patch});
      EXPECT_TRUE(result.ok()) << result.err << diff::without_binary_data(patch).substr(0, 9000);
    }
    return copy;
  }

  /// What git can know of each file in the workspace, by its path.
  static std::map<std::string, std::string> files_in(const Sandbox& sandbox) {
    const std::string text = output_of(
        sandbox,
        R"sh(find . -name .git -prune -o -type l -printf '%l  %p\0' -o -type f -perm -100 -printf 'x  %p\0'
          find . -name .git -prune -o -type f -exec md5sum -z {} +)sh");
    std::map<std::string, std::string> files;
    for (const std::string_view fact : split(text, '\0')) {
      const std::size_t end = fact.find("  ./");
      if (!fact.empty()) files[std::string(fact.substr(end + 4))] += fact.substr(0, end + 1);
    }
    return files;
  }

  static std::vector<std::string> patches_of_turns(const Attempt& attempt) {
    std::vector<std::string> patches;
    patches.reserve(attempt.turns.size());
    for (const SavedTurn& turn : attempt.turns) patches.push_back(turn.patch);
    return patches;
  }

  static std::vector<std::string> headers_of(const std::string& patch) {
    std::vector<std::string> paths;
    for (const std::string_view line : split(patch, '\n')) {
      if (line.starts_with("diff --git a/")) paths.emplace_back(line.substr(line.rfind(" b/") + 3));
    }
    return paths;
  }

  void expect_patches_to_give_the_result(const Attempt& attempt) const {
    const auto files = files_in(*sandbox);
    EXPECT_EQ(files_in(patched({attempt.patch})), files);
    EXPECT_EQ(files_in(patched(patches_of_turns(attempt))), files);
    EXPECT_EQ(attempt.left_out_of_patch, "");
  }

  std::unique_ptr<Sandbox> sandbox;
  std::string setup_text = "{}";

 private:
  Snapshot start_;
};

TEST_P(Diffs, IgnoredFilesAreListedButLeftOutOfThePatch) {
  const Attempt attempt = work(
      "git init -q; echo node_modules > .gitignore; mkdir src; echo 0 > src/app.js; git add .",
      {"mkdir -p node_modules/{a,b}; touch node_modules/{a,b}/{1..550}.js; echo 1 >> src/app.js",
       "echo 2 >> src/app.js", "echo 3 >> src/app.js"});
  EXPECT_EQ(attempt.left_out_of_patch, "Left out: node_modules/: 1,100 ignored files\n");
  EXPECT_EQ(attempt.patch, attempt.left_out_of_patch +
                               "diff --git a/src/app.js b/src/app.js\n--- a/src/app.js\n"
                               "+++ b/src/app.js\n@@ -1 +1,4 @@\n 0\n+1\n+2\n+3\n");
  EXPECT_EQ(attempt.changes.size(), 1101U);
  EXPECT_THAT(attempt.turns[2].patch, StartsWith("diff --git a/src/app.js"));
  EXPECT_EQ(diff::changes_for_judge(attempt, 1000), attempt.patch);
  EXPECT_EQ(output_of(patched(patches_of_turns(attempt)), "ls; cat src/app.js"),
            "src\n0\n1\n2\n3\n");
}

TEST_P(Diffs, EveryKindOfChangeApplies) {
  const Attempt attempt = work(
      R"sh(seq 900000 > large; head -c 9000 /dev/urandom | tee binary > binary-gone; printf 'a\r\nb' > crlf
      mkdir -p to-file/in; echo 1 | tee mode to-folder to-link to-file/in/a 'a "b' 'c\d' emptied; touch empty
      ln -s mode link; ln -s to-file link-to-folder; truncate -s 70M huge)sh",
      {R"sh(sed -i '5d; 800000s/$/x/' large; printf '\0' >> binary; chmod +x mode binary huge; rm binary-gone empty
      printf 'a\r\nc\r\n' > crlf; rm -r to-* link*; mkdir to-folder link-to-folder; : > emptied
      echo 2 | tee to-file to-folder/a link link-to-folder/a >> 'a "b'; ln -s x to-link)sh",
       R"sh(head -c 20M /dev/zero > zeros; echo 3 | tee 日本語.txt $'x\ny\377' $'t\tb' ' ' ./-n >> 'c\d'
       printf 'diff --git a/x b/x\nGIT binary patch\n\\ No' > odd)sh"});
  EXPECT_THAT(attempt.patch, HasSubstr("diff --git a/日本語.txt b/日本語.txt\n"));
  EXPECT_LT(attempt.patch.size(), 200'000U);
  expect_patches_to_give_the_result(attempt);
  const std::string readable = diff::without_binary_data(attempt.patch);
  EXPECT_THAT(readable, AllOf(Not(HasSubstr("literal")), HasSubstr("+GIT binary patch\n+\\ No"),
                              HasSubstr("Binary files differ\ndiff --git a/binary-gone")));
}

TEST_P(Diffs, WhatGitIgnoresIsLeftOut) {
  const std::string start = R"sh(
    printf '\357\273\277*.log\r\n!keep*.log\n/top\nd/\n!d/f\n#c\n\\#h\ns  \nt\\ \na/**/z\nb/**\n!b/k\n**/q/[!a-m]?\n' > .gitignore
    mkdir -p n/d sub; printf '!n.log\n/top\nx/y\n' > n/.gitignore; ln -s ../.gitignore sub/.gitignore
    echo 0 | tee tracked.log n/d/tracked > untracked.log; git add -f tracked.log n/d/tracked
    echo '*.local' >> .git/info/exclude; echo '!*.local' > n/d/.gitignore; )sh";
  const std::string turn = R"sh(
    for d in . n n/x sub a a/m/m b b/k d q m/q; do mkdir -p $d
      for f in 1.log keep1.log n.log top f '#c' '#h' s 't ' y z aa zz e.local; do echo 1 > "$d/$f"; done
    done; touch m/d; echo 1 | tee -a tracked.log n/d/tracked untracked.log; git add -f 1.log)sh";
  for (const std::string& repository :
       {"git init -q;" + start, "git init -q;" + start + "git update-index --index-version 4",
        "git init -q --object-format=sha256;" + start + "git update-index --split-index"}) {
    const Attempt attempt = work(repository, {turn + "; printf '\\0' > binary"});
    const Sandbox copy = patched({attempt.patch});
    output_of(copy, "rm untracked.log n/d/.gitignore");
    bash("git clean -qfdX");
    EXPECT_EQ(files_in(copy), files_in(*sandbox));
    EXPECT_THAT(headers_of(attempt.ignored_patch), ElementsAre("untracked.log"));
    EXPECT_EQ(std::ranges::count(attempt.left_out_of_patch, '\n'), 11);
  }
}

TEST_P(Diffs, AChangeThatNeedsOneThatWasLeftOutIsLeftOutToo) {
  const Attempt attempt = work("echo '*.o' > .gitignore; mkdir a; touch a/x.o",
                               {"echo 1 > b.o; rm -r a; touch a", "rm .gitignore; echo 2 >> b.o"});
  EXPECT_THAT(attempt.turns[0].patch, HasSubstr("Left out: a: 1 file whose patch would need"));
  EXPECT_THAT(attempt.turns[1].patch, HasSubstr("Left out: b.o: 1 file whose patch would need"));
  EXPECT_EQ(output_of(patched(patches_of_turns(attempt)), "ls -AF"), "a/\n");
  EXPECT_EQ(files_in(patched({attempt.patch})), files_in(*sandbox));
}

TEST_P(Diffs, NothingThatTheAgentConfiguredIsRun) {
  const Attempt attempt =
      work("git init -q", {R"sh(echo 1 > a; echo '* diff=x filter=x' > .gitattributes
    printf '#!/bin/sh\ntouch /tmp/ran\n' > /tmp/x; chmod +x /tmp/x; for p in git du diff find; do sudo cp /tmp/x /usr/local/bin/$p; done
    printf '[core]\nfsmonitor=/tmp/x\nexcludesFile=/tmp/all\n[diff "x"]\ncommand=/tmp/x' >> .git/config; echo '*' > /tmp/all
    rm .git/info/exclude; mkfifo .git/info/exclude .gitignore; head -c 99 /dev/urandom > .git/index)sh"});
  EXPECT_THAT(headers_of(attempt.patch), ElementsAre(".gitattributes", "a"));
  EXPECT_FALSE(sandbox->files().exists("/tmp/ran"));
}

TEST_P(Diffs, TheJudgeSeesEditsThatTheAgentIgnoredOrBuried) {
  const Attempt attempt = work(
      "mkdir vendor; seq 50000 > a.lock; for i in {1..400}; do seq 50 > vendor/$i; done; echo old "
      "| tee hidden.py > z.py",
      {"echo hidden.py > .gitignore; echo cheat > hidden.py; seq 200 > z.py; sed -i s/$/x/ a.lock "
       "vendor/*",
       "for i in 1 2; do head -c 9M /dev/urandom > b$i; done; seq 99999 > added; echo small > "
       "new.py"});
  EXPECT_EQ(attempt.left_out_of_patch,
            "Left out: hidden.py: 1 ignored file\n"s +
                "Left out: " + (attempt.patch.find("a/b1 ") == std::string::npos ? "b1" : "b2") +
                ": 1 file for which the patch has no room\n");
  const std::string seen = diff::changes_for_judge(attempt, 20'000);
  EXPECT_THAT(seen,
              AllOf(HasSubstr("-old\n+cheat\n"), HasSubstr("+199\n+200\n"), HasSubstr("+small\n"),
                    HasSubstr("a/a.lock"), HasSubstr("a/vendor/"), HasSubstr("no room")));
  for (const std::size_t most : {0U, 10U, 100U, 700U, 3000U, 20'000U})
    EXPECT_LE(diff::changes_for_judge(attempt, most).size(), most);
  EXPECT_EQ(output_of(patched({attempt.patch}), "cat hidden.py new.py; tail -1 z.py"),
            "old\nsmall\n200\n");
}

TEST_P(Diffs, ThePatchAppliesWithoutTheLineThatSkillsAdd) {
  setup_text = R"({"skills": [{"name": "a"}]})";
  for (const std::string own : {"", "echo rule > AGENTS.md", "printf rule > AGENTS.md",
                                "echo rule > CLAUDE.md; ln -s CLAUDE.md AGENTS.md"}) {
    const Attempt attempt =
        work(own + "\nprintf '\\n%s\\n' '" + agents::kSkillInstruction + "' >> AGENTS.md",
             {"echo more >> AGENTS.md", "echo last >> AGENTS.md"});
    for (const std::string& patch :
         {attempt.patch, attempt.turns[0].patch + attempt.turns[1].patch}) {
      const TempDir copy;
      EXPECT_EQ(run_on_host(
                    "cd " + copy.path().native() + "\n" + own + "\ngit apply; cat AGENTS.md", patch)
                    .out,
                (own.empty() ? "" : "rule\n") + "more\nlast\n"s);
    }
  }
}

TEST_P(Diffs, AWreckedWorkspaceIsRecorded) {
  const std::string start = "mkdir d; echo 1 | tee a > d/b";
  for (const std::string wreck :
       {"sudo rm -r /workspace", "sudo rm -r /workspace; sudo ln -s /etc /workspace",
        "sudo rm -r /workspace; sudo mkfifo /workspace"}) {
    const Attempt attempt = work(start, {"cd /; " + wreck});
    EXPECT_THAT(files_in(patched({attempt.patch})), IsEmpty());
    EXPECT_EQ(attempt.changes.size(), 2U);
  }
  EXPECT_THAT(work(start, {"echo 2 > d/b; chmod 0 d/b d; sudo chmod 0 ."}).patch,
              HasSubstr("-1\n+2\n"));

  const std::string nest = "echo 2 > a; mkdir -p $(printf 'x/%.0s' {1..1100}); ";
  const Attempt deep = work(start, {nest + "truncate -s 1T sparse; mkdir .GIT; touch .GIT/x"});
  EXPECT_THAT(deep.left_out_of_patch,
              AllOf(HasSubstr("nested too deep"), HasSubstr("sparse: 1 file"),
                    HasSubstr(".GIT/x: 1 file whose name")));
  EXPECT_THAT(headers_of(deep.patch), ElementsAre("a"));

  // The first workspace cannot be snapshotted, and the second is too large to copy.
  const Attempt unknown = work(
      start,
      {"echo 3 > d/b", GetParam() ? nest + "sleep 100 &> /dev/null &" : "truncate -s 60M {1..20}"});
  EXPECT_THAT(unknown.left_out_of_patch, HasSubstr("changes that could not be found"));
  EXPECT_THAT(headers_of(unknown.patch), ElementsAre("d/b"));
}

TEST_P(Diffs, ACancelledAttemptKeepsItsChanges) {
  work("", {});
  const Experiment experiment = read("[agent]\nkind = 'command'\nrun = 'sh'");
  std::stop_source source;
  Attempt attempt{.run = "diffs", .setup = "{}"};
  {
    evals::AttemptRecorder recorder(experiment, sandbox.get(), false, {.stop = source.get_token()},
                                    attempt);
    recorder.converse("echo 1 > first", {}, {});
    const std::jthread cancel([&] {
      eventually([&] { return sandbox->files().exists("ready"); });
      source.request_stop();
    });
    EXPECT_FAILS(cancelled, "",
                 recorder.converse("touch ready; sleep 100", {}, {.stop = source.get_token()}));
  }
  EXPECT_THAT(headers_of(attempt.patch), ElementsAre("first", "ready"));
}

/// Shell commands that put something else at a few paths, which collide often.
std::string random_edits(std::mt19937& random, int count) {
  const auto pick = [&](const std::vector<std::string>& from) {
    return from[random() % from.size()];
  };
  std::string script =
      R"sh(at() { p=.; for n; do [ -d "$p" -a ! -L "$p" ] || { rm -f "$p"; mkdir "$p"; }; p=$p/$n; done; }
    file() { [ -f "$p" -a ! -L "$p" ] || rm -rf "$p"; }
)sh";
  while (count-- > 0) {
    script += "at";
    for (auto depth = (random() % 3) + 1; depth > 0; --depth)
      script += " " + pick({"a", "a", "'b c'", "é.o", "__pycache__"});
    std::string text;
    for (auto lines = random() % 25; lines > 0; --lines)
      text += pick({R"(1\n)", R"(2\n)", R"(2\n)", R"(\n)", R"(3\r\n)", "-"});
    const std::string write = "file; printf -- '" + text;
    script += "; " +
              pick({write + "' > \"$p\"", write + "' > \"$p\"", write + "' >> \"$p\"",
                    write + R"(\0' > "$p")", R"(file; touch "$p"; chmod +x "$p")", R"(rm -rf "$p")",
                    R"(rm -rf "$p"; mkdir "$p")", R"(rm -rf "$p"; ln -s ../a "$p")",
                    "echo '" + pick({"*.o", "a/a", "b c/", ""}) + "' > .gitignore"}) +
              "\n";
  }
  return script;
}

TEST_P(Diffs, PatchesOfRandomEditsApplyWhateverIsLeftOut) {
  for (int seed = 1; seed <= count_from_environment("SANDFORK_TEST_DIFFS", 5); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    std::mt19937 random(static_cast<unsigned>(seed + (GetParam() ? 0 : 1'000'000)));
    const std::string start = random_edits(random, 25);
    const Attempt attempt =
        work(start, {random_edits(random, 8), random_edits(random, 8), random_edits(random, 8)});
    const auto before = files_in(patched({}));
    const auto after = files_in(*sandbox);
    const auto result = files_in(patched({attempt.patch}));
    patched(patches_of_turns(attempt));
    const auto state = [](const auto& files, const std::string& path) {
      return files.contains(path) ? files.at(path) : "absent";
    };
    auto all = before;
    all.insert(after.begin(), after.end());
    all.insert(result.begin(), result.end());
    for (const auto& [path, content] : all) {
      const bool is_left_out =
          !attempt.left_out_of_patch.empty() || evals::is_left_out_of_diffs(path);
      EXPECT_TRUE(state(result, path) == state(after, path) ||
                  (is_left_out && state(result, path) == state(before, path)))
          << path;
      EXPECT_EQ(std::ranges::count(attempt.changes, path, &Change::path),
                state(before, path) != state(after, path) && !evals::is_left_out_of_diffs(path))
          << path;
    }
  }
}

using DiffCommand = EvalProject;

TEST_F(DiffCommand, TakesPathsAndKeepsBinaryDataOffATerminal) {
  const HostResult result =
      shell(R"sh(box=$(sandfork create --network deny-all); trap 'sandfork rm $box' EXIT
    sandfork exec $box -- sh -c 'mkdir d; touch ./-p d/a other /tmp/x; printf "\0" > binary'
    sandfork diff $box -- d/ -p /tmp/x; saved=$(sandfork snapshot create $box)
    sandfork diff $saved -- /workspace/other; sandfork diff $saved -- other || echo $?
    sandfork diff -p $box -- binary | git apply; wc -c < workspace/binary
    script -qc "sandfork diff -p $box -- binary" /dev/null | tail -1 | cut -c-12)sh");
  EXPECT_EQ(
      result.out,
      "A /tmp/x\nA /workspace/-p\nA /workspace/d/\nA /workspace/d/a\nA /workspace/other\n2\n1\n"
      "Binary files\n");
  EXPECT_THAT(result.err, HasSubstr("must be absolute"));
}

INSTANTIATE_TEST_SUITE_P(, Diffs, testing::Bool(),
                         [](const auto& each) { return each.param ? "OfSnapshots" : "OfCopies"; });

}  // namespace
}  // namespace sandfork::test
