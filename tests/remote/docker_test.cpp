// Tests what Docker has beyond the contract: images, a real network, and other people's containers.
#include <set>

#include "base/ids.hpp"
#include "base/text/strings.hpp"
#include "remote/docker/build_context.hpp"
#include "remote/test_project.hpp"

namespace sandfork::test {
namespace {

class Docker : public testing::Test {
 protected:
  Image build(const std::string& dockerfile, const BuildOptions& options = {}) const {
    project.write("context/Dockerfile", dockerfile);
    return provider.build_image(project.path() / "context", name, options);
  }

  std::string run(const std::string& image, const std::string& script) const {
    return output_of(create_sandbox({.provider = provider,
                                     .image = image,
                                     .network = NetworkPolicy{NetworkMode::deny_all}}),
                     script);
  }

  Provider provider = test_docker();
  TestProject project{"docker"};
  std::string name = random_id("image") + "-own";
};

TEST_F(Docker, ADockerfileBuildsOnOurDefaultImageWithoutWhatIsIgnored) {
  for (const char* file : {"input", "a.log", "deep/b.log", "deep/kept.log"})
    project.write("context/"s + file, "");
  project.write("context/.dockerignore",
                "\xEF\xBB\xBF**/*.log\r\n!deep/kept.log\r\nDockerfile\r\n");
  const Image image = build("FROM default\r\nCOPY . /app\r\nENV A=b\r\nWORKDIR /app\r\n");
  EXPECT_EQ(image.user + image.working_dir, "user/app");
  EXPECT_EQ(run(name, "echo $A; cd /app; find . -type f | sort"), "b\n./deep/kept.log\n./input\n");

  std::string shown;
  EXPECT_FAILS(step_failed, "3",
               build("FROM default\nRUN echo $((6 * 7)); exit 3",
                     {.on_progress = [&](const Progress& each) { shown += each.text; }}));
  EXPECT_THAT(shown, HasSubstr("42"));
  EXPECT_EQ(provider.resolve_image(name).id, image.id);
  EXPECT_TRUE(provider.delete_image(image.id));
  EXPECT_FAILS(not_found, "never", provider.resolve_image(name, PullPolicy::never));
}

TEST_F(Docker, TheBenchmarkStopsAtFourCopiesOfAFileSinceItCannotSeeTheDisk) {
  EXPECT_EQ(project.output(R"sh(
    sandfork bench live-history --provider docker --variant 5x2M --trials 1 --json |
      jq -c '.results[].stages | [.taken.median_snapshots == 4, .disk]')sh"),
            "[true,null]\n");
}

TEST_F(Docker, AnImageIsImportedAndGoesThroughARegistryWithTheUsersLogin) {
  EXPECT_EQ(project.output(R"sh(export DOCKER_CONFIG=$PWD/config
    tar -chf base.tar --owner 0 --group 0 /bin/sh $(ldd /bin/sh | grep -o '/[^ :]* ')
    sandfork image import base.tar small --provider docker >&2
    remote=127.0.0.1:5001/small
    sandfork image push small $remote --provider docker 2>&1 | grep -o 'docker login [0-9.:]*' || true
    docker login -u someone -p password 127.0.0.1:5001 >&2
    pinned=$(sandfork image push small $remote --provider docker)
    sandfork image rm small $remote --provider docker
    sandfork run --provider docker --image $pinned -- sh -c 'echo pulled'
    sandfork image pull 127.0.0.1:5000/missing --provider docker 2>&1 | grep -c 'manifest' || true)sh"),
            "docker login 127.0.0.1:5001\npulled\n1\n");
}

TEST_F(Docker, ASnapshotKeepsTheFilesInAnImagesVolumes) {
  const Image image = build(R"(FROM default
USER root
RUN install -d -o user /data && echo built >/data/old && ln /data/old /data/link
USER user
ENV A=b
VOLUME /data)");
  const std::string copies = "docker images -q sandfork-flat | wc -l";
  {
    const Sandbox sandbox = create_sandbox({.provider = provider, .image = name});
    EXPECT_EQ(sandbox.info().image, image.name);
    output_of(sandbox, "echo written >/data/new");
    EXPECT_EQ(output_of(sandbox.fork().at(0),
                        "cd /data; cat old new; stat -c %U .; stat -c %h old; "
                        "echo $A $(whoami)"),
              "built\nwritten\nuser\n2\nb user\n");
  }
  EXPECT_EQ(run(name, "ls /data"), "link\nold\n");
  provider.collect_garbage();
  EXPECT_EQ(project.output(copies), "1\n");
  provider.delete_image(image.id);
  provider.collect_garbage();
  EXPECT_EQ(project.output(copies), "0\n");
}

TEST_F(Docker, OnlyAnOpenSandboxHasANetwork) {
  // This is the address of the machine that the daemon is on.
  const std::string probe = "curl -s -m 5 -o /dev/null 198.51.100.1 && echo open || echo closed";
  EXPECT_EQ(output_of(create_sandbox({.provider = provider}), probe), "open\n");
  const Sandbox closed =
      create_sandbox({.provider = provider, .network = NetworkPolicy{NetworkMode::deny_all}});
  EXPECT_EQ(output_of(closed.fork().at(0), probe), "closed\n");
  EXPECT_FAILS(unsupported, "allowed",
               create_sandbox({.provider = provider, .network = {{.allow = {"one.test"}}}}));
}

TEST_F(Docker, GcTakesOurStraysAndNothingElse) {
  EXPECT_EQ(
      project.output(R"sh(kept=$(sandfork create --provider docker); trap 'sandfork rm $kept' EXIT
    stray=$(sandfork create --provider docker)
    theirs=$(docker create $(docker inspect -f '{{.Image}}' $kept) true)
    rm -r $SANDFORK_HOME/remote/docker-*/sandboxes/$stray*
    sandfork gc --provider docker >&2
    for each in $kept $stray $theirs; do docker inspect $each >/dev/null && echo there || echo gone; done
    docker rm $theirs >&2)sh"),
      "there\ngone\nthere\n");
}

TEST_F(Docker, AHarborTaskRunsWithoutItsLimitOnStorageAndSaysSo) {
  project.write("task/task.toml", "[environment]\nstorage_mb = 1024");
  project.write("task/instruction.md", "Write it");
  project.write("task/environment/Dockerfile", "FROM default\nUSER root\nWORKDIR /app");
  project.write("task/solution/solve.sh", "echo 1 > reward");
  project.write("task/tests/test.sh", "cp /app/reward /logs/verifier/reward.txt");
  const HostResult result = project.shell(
      "sandfork eval oracle --tasks task --provider docker --json | jq -r '.attempts[].verdict'");
  EXPECT_EQ(result.out, "passed\n") << result.err;
  EXPECT_THAT(result.err, HasSubstr("no limit on a task's storage"));
}

// Docker's own client is the reference for what is ignored.
TEST_F(Docker, IgnoreRulesLeaveOutWhatDockersClientDoes) {
  const std::vector<std::string> files{"a",     "b.log",     "d/a",   "d/b.log",
                                       "d/e/a", "d/e/c.txt", "e/d/a", "e/b.log"};
  for (const std::string& file : files) project.write("context/" + file, "");
  project.write("Dockerfile", "FROM scratch\nCOPY . /\n");
  for (const char* rules : {"a", "*/a", "**/a\n!d/e/a", "d\n!d/e/*.txt", "/d/./e/\n# a",
                            "*.log\n ? ", "**.log\n!e", "d/**", "*\n!d/b.log", "[a-d]\n!d/?"}) {
    project.write("context/.dockerignore", rules);
    std::string ours;
    for (const std::string& file : std::set(files.begin(), files.end()))
      ours += docker::DockerIgnoreRules(rules).ignores(file) ? "" : file + "\n";
    EXPECT_EQ(ours, project.output(R"sh(docker build -q -f - -o - context < Dockerfile |
      tar -t | sed -e '\,/$,d' -e '/^[.]/d' | LC_ALL=C sort)sh"))
        << rules;
  }
  // The legacy builder never looks into `d`, and so misses what the rule asks for.
  EXPECT_FALSE(docker::DockerIgnoreRules("*\n!**/b.log").ignores("d/b.log"));
  // Docker 28 leaves it out, and 20.10 sends it.
  EXPECT_TRUE(docker::DockerIgnoreRules("**/a\n!d/e").ignores("d/e/a"));
}

}  // namespace
}  // namespace sandfork::test
