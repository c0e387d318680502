// Pulling, pushing and building, with skopeo, buildah, a registry and Docker.
#include <unistd.h>

#include "base/ids.hpp"
#include "base/sys/process.hpp"
#include "base/text/strings.hpp"
#include "evals/ray/snapshot_transfer.hpp"
#include "world/world.hpp"

namespace sandfork::test {
namespace {

/// Has two stores. `here` has the image `base`, which holds a shell and little else.
class Images : public World {
 protected:
  void SetUp() override {
    World::SetUp();
    set_variable("REGISTRY_AUTH_FILE", scratch / "auth.json");
    const HostResult made = run_on_host("set -e; cd " + scratch.path().string() + R"sh(
      programs=$(command -v sh cat ls mkdir rm chown curl | grep /)
      tar -chf base.tar --owner 0 --group 0 -C / $(printf '%s\n' $programs /bin/sh $(ldd $programs | grep -o '/[^ :]* ') | sort -u))sh");
    ASSERT_EQ(made.status, 0) << made.err;
    here.import_image(scratch / "base.tar", "base");
  }

  void TearDown() override {
    for (const Provider& provider : {here, there}) {
      for (const SandboxInfo& info : provider.list()) provider.destroy(info.id);
      for (const Snapshot& snapshot : provider.list_snapshots()) provider.delete_snapshot(snapshot);
      for (const Image& image : provider.list_images()) provider.delete_image(image.id);
      provider.collect_garbage();
    }
    for (const char* store : {"here/store/", "there/store/"}) {
      for (const std::string folder : {"layers", "drafts", "trash"})
        EXPECT_TRUE(eventually([&] { return fs::is_empty(scratch / (store + folder)); }))
            << store << folder;
    }
    World::TearDown();
  }

  Snapshot change(const std::string& script, CreateOptions options = {.image = "base"}) const {
    options.provider = here;
    const Sandbox sandbox = create_sandbox(options);
    output_of(sandbox, script);
    return sandbox.snapshot();
  }

  static std::string run(const Provider& provider, const std::string& image,
                         const std::string& script,
                         PullPolicy policy = PullPolicy::if_not_present) {
    return output_of(create_sandbox({.provider = provider, .image = image, .pull_policy = policy}),
                     script);
  }

  std::size_t downloads() const {
    const std::string text = log("servers.log");
    return static_cast<std::size_t>(
        std::ranges::count_if(split(text, '\n'), [](std::string_view line) {
          return line.find("\"GET ") != std::string::npos &&
                 line.find("/blobs/") != std::string::npos &&
                 parse_number<int>(split(line, ' ').at(9)) > 100'000;
        }));
  }

  Image build(const std::string& dockerfile, const BuildOptions& options = {}) const {
    write_host_file(context / "Dockerfile", dockerfile);
    return here.build_image(context, "built", options);
  }

  TempDir scratch;
  fs::path context = scratch / "project/sandbox";
  Provider here = local({.home = scratch / "here"});
  Provider there = local({.home = scratch / "there"});
  std::string remote = "127.0.0.1:5000/" + random_id("app");
};

TEST_F(Images, ASnapshotGoesThroughARegistryByTagOrDigest) {
  const Snapshot first = change("mkdir d; echo old > d/old; echo 1 > gone");
  const Snapshot second = change("rm -r d gone; mkdir d; echo new > d/new; chown 7:8 d/new",
                                 {.from = first, .env = {{"A", "b"}}});
  const std::string pinned = here.push_image(second.id, remote + ":1", {}, /*with_env=*/true);
  EXPECT_THAT(pinned, testing::MatchesRegex(remote + "@sha256:[0-9a-f]{64}"));
  for (const std::string& reference : {remote + ":1", pinned})
    EXPECT_EQ(run(there, reference,
                  "echo * d/* $A; ls -ln d | while read _ _ u g _; do echo $u $g; done"),
              "d d/new b\n\n7 8\n");
  EXPECT_EQ(there.resolve_image(pinned).working_dir, "/workspace");
  EXPECT_FAILS(not_found, "manifest unknown", there.pull_image(remote + ":2"));
  EXPECT_FAILS(unavailable, "127.0.0.1:1", there.pull_image("127.0.0.1:1/app"));
  EXPECT_FAILS(unsupported, ".wh.x", here.push_image(change(": > .wh.x").id, remote));
}

TEST_F(Images, AMovedTagIsSeenWhenThePolicyAsksAndOnlyWhatIsNewIsDownloaded) {
  EXPECT_FAILS(not_found, "never", there.resolve_image(remote, PullPolicy::never));
  EnvironmentOptions options{.provider = there,
                             .project = scratch.path(),
                             .image = remote,
                             .prepare = {"cat version > prepared"}};
  here.push_image(change("echo 1 > version").id, remote);
  EXPECT_EQ(environment(options).open("a").files().read("prepared"), "1\n");
  here.push_image(change("echo 2 > version").id, remote);
  EXPECT_EQ(environment(options).open("b").files().read("prepared"), "1\n");
  options.pull_policy = PullPolicy::always;
  EXPECT_EQ(environment(options).open("c").files().read("prepared"), "2\n");
  EXPECT_EQ(environment(options).prepare().id,
            environment(options).find("c")->info().from);  // NOLINT(*-unchecked-optional-access)
  EXPECT_EQ(downloads(), 1U);
}

TEST_F(Images, GcDropsAnImageThatCameUnaskedOnceNothingUsesIt) {
  here.push_image("base", remote + ":asked");
  here.push_image("base", remote + ":unasked");
  there.pull_image(remote + ":asked");
  const Snapshot saved =
      create_sandbox({.provider = there, .image = remote + ":unasked"}).snapshot();
  EXPECT_THAT(collect_templates(there), IsEmpty());
  there.delete_snapshot(saved);
  EXPECT_EQ(collect_templates(there).size(), 1U);
  EXPECT_EQ(there.list_images().at(0).name, remote + ":asked");
}

TEST_F(Images, TheUsersLoginIsUsed) {
  const std::string shut = replace_all(remote, "5000", "5001");
  EXPECT_FAILS(authentication, "skopeo login 127.0.0.1:5001", here.push_image("base", shut));
  ASSERT_EQ(
      run_on_host("skopeo login --tls-verify=false -u someone -p password 127.0.0.1:5001").status,
      0);
  here.push_image("base", shut);
  EXPECT_EQ(run(there, shut, "echo in"), "in\n");
}

TEST_F(Images, APullThatIsCutShortLeavesNoImage) {
  here.push_image("base", remote);
  for (const char* delay : {"0.02", "0.06", "0.1", "0.14", "0.18", "0.25"}) {
    run_on_host("SANDFORK_HOME=" + (scratch / "there").string() + " timeout -s KILL " + delay +
                " " + built_program("sandfork") + " image pull " + remote);
    EXPECT_THAT(there.check(), IsEmpty());
    for (const Image& whole : there.list_images())
      EXPECT_EQ(run(there, whole.id, "echo whole"), "whole\n");
  }
  EXPECT_EQ(run(there, remote, "echo whole"), "whole\n");
}

TEST_F(Images, AMissingProgramNamesItsPackage) {
  const auto path = environment_variable("PATH");
  set_variable("PATH", scratch.path());
  EXPECT_FAILS(unsupported, "apt-get install skopeo", here.pull_image(remote));
  EXPECT_FAILS(unsupported, "apt-get install buildah", build("FROM base"));
  set_variable("PATH", path);
}

TEST_F(Images, AMultiStageDockerfileBuildsOnLocalAndRemoteImages) {
  here.push_image(change("echo remote > /given").id, remote);
  write_host_file(context / "input", "copied\n");
  const std::string dockerfile = R"(ARG BASE=base
FROM $BASE AS builder
COPY input /
RUN cat /input /input > /made && echo left > /behind
FROM base:latest
COPY --from=builder /made /
COPY --from=)" + remote + R"( /given /
RUN rm /usr/bin/curl
ENV A=b
WORKDIR /app
USER 7
)";
  here.pull_image(remote);
  const std::uint64_t before = here.disk_usage().at(0).bytes;
  const Image image = build(dockerfile);
  EXPECT_EQ(image.user + image.working_dir, "7/app");
  EXPECT_EQ(run(here, "built",
                "cat /made /given; echo $A; ls /behind /usr/bin/curl 2>&- || echo neither"),
            "copied\ncopied\nremote\nb\nneither\n");
  EXPECT_LT(here.disk_usage().at(0).bytes - before, 1'000'000U)
      << "it has its own copy of the base";

  std::string shown;
  EXPECT_FAILS(step_failed, "exit status 3",
               build("FROM base\nRUN echo $((6 * 7)); exit 3",
                     {.on_progress = [&](const Progress& each) { shown += each.text; }}));
  EXPECT_THAT(shown, HasSubstr("42"));
  EXPECT_EQ(here.resolve_image("built").id, image.id);
}

TEST_F(Images, ABuildSeesWhatItMountsAndNotWhatIsIgnored) {
  write_host_file(context / "key", "");
  write_host_file(context / "Dockerfile.dockerignore", "key\nDockerfile*");
  for (const std::string input : {"1", "2"}) {
    write_host_file(context / "input", input);
    build(
        "FROM base\nVOLUME /data\nRUN --mount=type=bind,source=input,target=/in mkdir -p /data; "
        "cat /in > /data/out\nCOPY --link . /app");
    EXPECT_EQ(run(here, "built", "cat /data/out; ls /app"), input + "input\n");
  }
  EXPECT_EQ(here.resolve_image("built", PullPolicy::always).origin, Image::Origin::built);
  EXPECT_FAILS(step_failed, "\"RUNN\"; if", build("FROM base\nRUNN x"));
}

TEST_F(Images, ABuildTrustsTheHostsCertificatesOnlyWhenAsked) {
  set_variable("SSL_CERT_FILE", file("ca.pem"));
  const std::string dockerfile = "FROM base\nRUN curl -sS https://one.test > /answer";
  EXPECT_FAILS(step_failed, "curl", build(dockerfile));
  EXPECT_FALSE(build(dockerfile, {.trust_host_ca = true}).env.contains("SSL_CERT_FILE"));
  EXPECT_EQ(run(here, "built", "cat /answer"), "198.51.100.10");
}

TEST_F(Images, AProjectsDockerfileWinsAndIsBuiltAgainWhenItsBaseOrContextChanges) {
  write_host_file(context / "Dockerfile", "FROM base\r\nCOPY input /\r\n");
  write_host_file(context / "input", "1");
  write_host_file(context / "workspace/seeded", "");
  const Environment project = image(
      "unused",
      {.provider = here, .project = context.parent_path(), .pull_policy = PullPolicy::always});
  std::string shown;
  const TaskOptions showing{
      .on_progress = [&](const Progress& each) { shown += each.text + "\n"; }};
  const std::string first = project.prepare().id;
  EXPECT_EQ(project.prepare(showing).id, first);
  EXPECT_EQ(shown, "sandbox/Dockerfile is the base image, so the image 'unused' is not used\n");

  write_host_file(context / "input", "2");
  EXPECT_EQ(output_of(project.open("a"), "cat /input; ls"), "2seeded\n");
  here.push_image(change("echo moved > /moved").id, remote);
  here.tag_image(here.pull_image(remote).id, "base");
  EXPECT_EQ(project.open("b").files().read("/moved"), "moved\n");
}

TEST_F(Images, APushLeavesOutTheFilesThatWereDeletedOrReplaced) {
  const Snapshot first = change("mkdir d; echo hidden > d/replaced; echo hidden > deleted");
  const Snapshot second = change("echo kept > other", {.from = first});
  const Snapshot third = change("echo new > d/replaced; rm deleted", {.from = second});
  const std::string pushed =
      here.push_image(change("echo kept > last", {.from = third}).id, remote);
  EXPECT_EQ(run(there, pushed, "cat d/* last other; ls"), "new\nkept\nkept\nd\nlast\nother\n");
  const fs::path layers = scratch / "there/store/layers";
  EXPECT_EQ(run_on_host("grep -rlx hidden " + layers.string()).out, "");
  EXPECT_THAT(run_on_host("grep -rlx kept " + layers.string()).out, HasSubstr("workspace/last"));
}

TEST_F(Images, EachVersionOfALargeFileIsPushedAndSharedWhole) {
  std::string content(std::size_t{5} << 20U, 'a');
  const auto busy = [&](CreateOptions options) {
    options.provider = here;
    Sandbox sandbox = create_sandbox(options);
    sandbox.processes().start({"cat"}, {.open_stdin = true});
    return sandbox;
  };
  std::vector<std::pair<Snapshot, std::string>> versions;
  const auto add_three_versions = [&](const Sandbox& sandbox) {
    for (int round = 0; round < 3; ++round) {
      content[versions.size() * 10'000] = 'b';
      sandbox.files().write("large", content);
      versions.emplace_back(sandbox.snapshot(), content);
    }
  };
  add_three_versions(busy({.image = "base"}));
  add_three_versions(busy({.from = versions[1].first}));

  const auto has_version = [&](CreateOptions options, std::size_t index) {
    options.provider = there;
    return create_sandbox(options).files().read("large") == versions[index].second;
  };
  EXPECT_TRUE(has_version({.image = here.push_image(versions[4].first.id, remote)}, 4));
  for (const std::size_t index : {4U, 2U, 5U, 0U, 3U, 1U}) {
    const Snapshot shared =
        ray::adopt(there, ray::push_snapshot(here, versions[index].first, remote, {}), "");
    EXPECT_TRUE(has_version({.from = shared}, index)) << index;
    // The receiver can compare a snapshot with the one that its sandbox was created from.
    if (index < 3) continue;
    const std::vector<Change> changes = there.diff(shared);
    ASSERT_EQ(changes.size(), 1U) << index;
    EXPECT_EQ(changes[0].kind, Change::Kind::modified);
  }
}

TEST_F(Images, APushLeavesOutTheVariablesThatWereGiven) {
  set_variable("TOKEN", "of-the-host");
  const Snapshot made =
      change("true", {.image = "base", .env = {{"A", "given"}}, .host_env = {{"B", "${TOKEN}"}}});
  std::string told;
  const TaskOptions telling{.on_progress = [&](const Progress& each) { told += each.text; }};
  EXPECT_EQ(there.pull_image(here.push_image(made.id, remote, telling)).env, Env());
  EXPECT_THAT(told, HasSubstr("may be secrets: A; --with-env"));
  EXPECT_EQ(there.pull_image(here.push_image(made.id, remote, {}, /*with_env=*/true)).env,
            (Env{{"A", "given"}}));
}

TEST_F(Images, DockerRunsASnapshotAndWeRunWhatItSaves) {
  if (::geteuid() != 0) GTEST_SKIP() << "only root can start dockerd; the run as root covers this";
  const Snapshot first = change("mkdir d; echo old > d/old; echo 1 > gone");
  const Snapshot second = change("rm -r d gone; mkdir d; echo 1 > d/gone", {.from = first});
  here.push_image(change("rm d/gone; echo new > d/new", {.from = second, .env = {{"A", "b"}}}).id,
                  remote, {}, /*with_env=*/true);
  set_variable("REMOTE", remote);
  const HostResult docker =
      run_on_host("cd " + scratch.path().string() + R"( && $WORLD/with-docker sh -ec '
    echo "echo * d/* \$A; rm d/new; echo docker > by" | docker run -i --name it --network none $REMOTE
    docker commit it saved >&2
    docker save saved | gzip > saved.tar.gz')");
  ASSERT_EQ(docker.out, "d d/new b\n") << docker.err;
  there.import_image(scratch / "saved.tar.gz", "saved");
  EXPECT_EQ(run(there, "saved", "echo d/* $A; cat by"), "d/* b\ndocker\n");
}

TEST_F(Images, TheDefaultImageSatisfiesAFromAndTheCommandsWork) {
  write_host_file(
      context / "Dockerfile",
      "FROM default\nRUN sudo /usr/lib/apt/apt-helper download-file https://one.test/ /answer");
  set_variable("SSL_CERT_FILE", file("ca.pem"));
  const HostResult result = run_on_host(
      "PATH=" + built_program("") +
      ":$PATH; set -e; name=test-$$; trap 'sandfork image rm $name $name:2; sandfork gc >&2' EXIT\n"
      "sandfork image build " +
      context.string() + R"( --tag $name --trust-host-ca >&2
    sandfork image tag $name $name:2 >&2
    sandfork run --image $name:2 -- sh -c 'whoami; cat /answer; echo'
    sandfork image tag $name default:$name >&2
    SANDFORK_IMAGE_TAG=$name sandfork run -- cat /answer
    sandfork image rm default:$name
    SANDFORK_IMAGE_TAG=$name sandfork run -- true 2>&1 | grep -o 'one of trixie-1')");
  EXPECT_EQ(result.out, "user\n198.51.100.10\n198.51.100.10one of trixie-1\n") << result.err;
}

}  // namespace
}  // namespace sandfork::test
