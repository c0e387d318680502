// Tests that a session belongs to its project.
#include "environments/project_identity.hpp"
#include "support/own_store.hpp"

namespace sandfork::test {
namespace {

class Ownership : public OwnStore {
 protected:
  Environment in(const std::string& folder, EnvironmentOptions options = {}) const {
    options.provider = provider;
    options.image = "tiny";
    if (!folder.empty()) {
      options.project = scratch / folder;
      fs::create_directories(options.project);
    }
    return environment(options);
  }

  /// Runs a script in that folder, with this test's store.
  HostResult shell(const std::string& folder, const std::string& script) const {
    fs::create_directories(scratch / folder);
    return run_on_host("PATH=" + built_program("") + ":$PATH; export SANDFORK_HOME=" +
                       home.string() + "; cd " + (scratch / folder).string() + "; " + script);
  }

  /// Makes a session as format 1 did: under its own name, with no entry in the index.
  std::string session_of_format_1(const std::string& name, CreateOptions options) const {
    options.name = name;
    options.labels = {{"sandfork.session", name}};
    options.detached = true;
    const Sandbox sandbox = create(options);
    sandbox.files().write("notes", "old");
    sandbox.stop();
    return sandbox.id();
  }

  const EnvironmentOptions with_password{.env = {{"PASSWORD", "hunter2-of-a"}}};
  const EnvironmentOptions closed{.network = NetworkPolicy{}};
  std::string told;
  const OpenOptions telling{.on_progress = [this](const Progress& progress) {
    if (progress.kind == Progress::Kind::notice) told += progress.text;
  }};
};

TEST_F(Ownership, TwoProjectsHaveTwoSessionsOfOneName) {
  const Sandbox of_a = in("a", with_password).open("main");
  of_a.files().write("notes", "private");
  EXPECT_EQ(provider.connect("main").id(), of_a.id());
  EXPECT_FALSE(in("b", closed).find("main") || in("b", closed).destroy("main"));

  const Sandbox of_b = in("b", closed).open("main");
  EXPECT_FALSE(of_b.files().exists("notes") || of_b.info().env.contains("PASSWORD"));
  EXPECT_EQ(of_b.info().network, NetworkPolicy{});
  EXPECT_EQ(of_a.info().name + " " + of_b.info().name, "main main");
  for (const Sandbox* each : {&of_a, &of_b})
    EXPECT_FAILS(invalid_input, each->id(), provider.connect("main"));
  EXPECT_FAILS(invalid_input, "several", provider.destroy("main"));
  EXPECT_FAILS(conflict, "taken by the session", create({.name = "main"}));

  EXPECT_TRUE(in("a").destroy("main"));
  EXPECT_EQ(provider.connect("main").id(), of_b.id());
  EXPECT_TRUE(provider.destroy("main"));
  provider.collect_garbage();
  EXPECT_TRUE(fs::is_empty(home / "sessions"));
}

TEST_F(Ownership, ACommandMeansTheSessionOfTheProjectThatItIsIn) {
  for (const std::string folder : {"a", "b", "c"})
    write_host_file(scratch / folder / "sandfork.toml", "[environment]\nimage = 'tiny'");
  const std::string inspect = "sandfork inspect main --json | jq -r .id";
  const std::string of_a = shell("a", "sandfork open main").out;
  EXPECT_EQ(shell("elsewhere", inspect).out, of_a);
  const HostResult in_c = shell("c", "sandfork stop main; sandfork diff main; sandfork rm main");
  EXPECT_THAT(in_c.err, testing::ContainsRegex("(this project has no session 'main'.*/a'.*){3}"));

  const std::string of_b = shell("b", "sandfork open main").out;
  EXPECT_EQ(shell("a/deep/down", inspect).out + shell("b", inspect).out, of_a + of_b);
  const HostResult ambiguous = shell("elsewhere", "sandfork rm main");
  EXPECT_EQ(ambiguous.status, 2);
  EXPECT_THAT(ambiguous.err, testing::AllOf(HasSubstr("/a')"), HasSubstr("/b')")));
  EXPECT_EQ(shell("c", "sandfork ls --json | jq -j '.[] | .name, .project[-2:], .status'").out,
            "main/arunningmain/brunning");
  EXPECT_EQ(shell("b", "sandfork rm main; cd ../elsewhere; " + inspect).out, of_a);
  EXPECT_TRUE(fs::is_empty(scratch / "elsewhere"));
}

TEST_F(Ownership, ASessionFollowsAMoveAndNotACopyOrASuccessor) {
  const std::string id = in("a").open("main").id();
  fs::copy(scratch / "a", scratch / "copy", fs::copy_options::recursive);
  fs::rename(scratch / "a", scratch / "moved");
  EXPECT_NE(in("copy").open("main").id(), id);
  EXPECT_NE(in("a").open("main").id(), id);
  EXPECT_EQ(in("moved").open("main").id(), id);

  fs::remove_all(scratch / "moved/.sandfork");  // As `git clean -fdx` does.
  fs::create_directory_symlink("moved", scratch / "link");
  EXPECT_EQ(in("link").open("main").id(), id);

  // A backup comes back in the same place.
  fs::copy(scratch / "moved", scratch / "backup", fs::copy_options::recursive);
  fs::remove_all(scratch / "moved");
  fs::rename(scratch / "backup", scratch / "moved");
  EXPECT_EQ(in("moved").open("main").id(), id);

  fs::remove_all(scratch / "moved");
  EXPECT_NE(in("moved").open("main").id(), id);
}

TEST_F(Ownership, ACopyThatTakesThePathOfAMovedProjectDoesNotShareItsSession) {
  const std::string id = in("a").open("main").id();
  fs::rename(scratch / "a", scratch / "beside");
  fs::copy(scratch / "beside", scratch / "a", fs::copy_options::recursive);
  EXPECT_FALSE(in("a").destroy("main"));
  EXPECT_EQ(in("beside").open("main").id(), id);

  EXPECT_EQ(shell("far", "mv ../beside away; cd away; sandfork stop main").status, 0);
  fs::copy(scratch / "far/away", scratch / "beside", fs::copy_options::recursive);
  EXPECT_FALSE(in("beside").destroy("main"));
  EXPECT_EQ(in("far/away").open("main").id(), id);
}

TEST_F(Ownership, ASessionThatHasLostItsFolderIsMentionedAndCanBeAdopted) {
  const std::string id = in("a").open("main").id();
  fs::rename(scratch / "a", scratch / "earlier");
  write_host_file(scratch / "a/sandfork.toml", "[environment]\nimage = 'tiny'");
  EXPECT_THAT(shell("a", "sandfork open main").err, HasSubstr("--adopt " + id));
  EXPECT_THAT(shell("a", "sandfork open " + id).err, HasSubstr("is the id of a sandbox"));
  EXPECT_THAT(shell("a", "sandfork open other --adopt " + id).err,
              HasSubstr("not a session named"));
  const std::string adopt = "sandfork open main --adopt " + id;
  EXPECT_THAT(shell("a", adopt).err, HasSubstr("here already"));
  EXPECT_EQ(shell("a", "sandfork rm main; " + adopt).out, id + "\n");
  EXPECT_EQ(in("a").open("main").id(), id);
  EXPECT_EQ(provider.connect("main").id(), id);
  EXPECT_FAILS(conflict, "another project has adopted", in("earlier").open("main"));
}

TEST_F(Ownership, ASessionOfFormatOneIsNoOtherProjectsAndKeepsTheHostsValuesOutOfSnapshots) {
  const std::string id = session_of_format_1("main", {.env = {{"A", "hush-hush"}}});
  write_host_file(scratch / "a/sandfork.toml", "[environment]\nenv = { A = '${TOKEN}' }");
  write_host_file(scratch / "b/sandfork.toml", "");
  const std::string read = "sandfork exec main -- /probe cat notes; sandfork stop main";
  const HostResult in_b = shell("b", read + "; sandfork rm main");
  EXPECT_EQ(in_b.out, "");
  EXPECT_THAT(in_b.err, HasSubstr(id + " has that name"));
  EXPECT_EQ(shell("elsewhere", read).out + shell("a", "export TOKEN=hush-hush; " + read).out,
            "oldold");

  EXPECT_TRUE(eventually([&] { return processes().empty(); }));
  EXPECT_EQ(shell("a", "TOKEN=hush-hush sandfork open main").out, id + "\n");
  const std::string snapshot = provider.connect(id).snapshot().id;
  EXPECT_THAT(read_host_file(in_store("snapshots") / snapshot / "record.json"),
              testing::AllOf(HasSubstr("${TOKEN}"), Not(HasSubstr("hush"))));
}

TEST_F(Ownership, AFolderThatBecomesAProjectKeepsItsSessions) {
  const std::string id = shell("a", "sandfork open main --image tiny").out;
  for (const std::string folder : {"a", "b"})
    write_host_file(scratch / folder / "sandfork.toml", "[environment]\nimage = 'tiny'");
  EXPECT_THAT(shell("b", "sandfork open main").out, testing::AllOf(HasSubstr("sb-"), Not(id)));
  EXPECT_EQ(shell("a", "sandfork open main; mv ../a ../moved; sandfork open main").out, id + id);
}

TEST_F(Ownership, AProjectCanMoveToAnotherFilesystem) {
  const fs::path far = "/dev/shm" / scratch.path().filename();
  fs::create_directory(scratch / "a");
  const std::string id = environments::claim_project_id(scratch / "a");
  fs::copy(scratch / "a", far, fs::copy_options::recursive);
  EXPECT_NE(environments::project_id(far), id);
  fs::remove_all(scratch / "a");
  EXPECT_EQ(environments::claim_project_id(far), id);
  EXPECT_EQ(environments::project_id(far), id);
  fs::remove_all(far);
}

TEST_F(Ownership, ProgramsWithoutAProjectShareASessionOnlyIfTheyAgree) {
  const fs::path start = fs::current_path();
  const std::string id = in("", with_password).open("main").id();
  fs::current_path(scratch.path());
  EXPECT_FAILS(conflict, "has no project", in("", closed).open("main"));
  EXPECT_FAILS(conflict, "has no project",
               in("", {.env = {{"PASSWORD", "other"}}}).destroy("main"));
  EXPECT_EQ(in("", with_password).open("main").id(), id);
  // In the same folder, it is the same program with changed settings.
  EXPECT_EQ(in("", closed).open("main").id(), id);
  fs::current_path(start);
}

TEST_F(Ownership, ASessionOfFormatOneGoesToTheFirstProjectWithItsSettings) {
  const std::string id = session_of_format_1("main", {.env = with_password.env});
  EXPECT_EQ(provider.connect("main").id(), id);
  const auto found = in("a", with_password).find("main");
  EXPECT_TRUE(found && found->id() == id);

  EnvironmentOptions more = with_password;
  more.env["MORE"] = "1";
  const std::vector<EnvironmentOptions> strangers{
      {},
      more,
      {.env = {{"PASSWORD", "another"}}},
      {.env = with_password.env, .network = NetworkPolicy{}},
      {.env = with_password.env, .secrets = {{"PATH", "http://a.test"}}}};
  const std::vector<std::string> reasons{"the variable PASSWORD", "the variable MORE",
                                         "the variable PASSWORD", "the network policy",
                                         "the secrets"};
  for (std::size_t i = 0; i < strangers.size(); ++i) {
    EXPECT_NE(in("stranger" + std::to_string(i), strangers[i]).open("main", telling).id(), id) << i;
    EXPECT_THAT(
        std::exchange(told, ""),
        testing::ContainsRegex("the earlier one is " + id + ".*differs in " + reasons[i] + "\\."));
  }

  EXPECT_EQ(in("a", with_password).open("main", telling).files().read("notes"), "old");
  EXPECT_THAT(std::exchange(told, ""), HasSubstr("adopted by '" + (scratch / "a").string()));
  EXPECT_NE(in("twin", with_password).open("main", telling).id(), id);
  provider.collect_garbage();
  EXPECT_EQ(in("a").open("main", telling).id(), id);
  EXPECT_EQ(told, "");
  EXPECT_THAT(shell("twin", "sandfork exec " + id + " -- /probe cat notes").out, "old");

  EXPECT_TRUE(in("a").destroy("main"));
  EXPECT_FALSE(in("a").open("main").files().exists("notes"));
}

}  // namespace
}  // namespace sandfork::test
