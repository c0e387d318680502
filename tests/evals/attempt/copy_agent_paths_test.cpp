#include "evals/attempt/copy_agent_paths.hpp"

#include <random>

#include "base/text/strings.hpp"
#include "support/plain_provider.hpp"
#include "support/support.hpp"

namespace sandfork::test {
namespace {

/// The parameter says whether the provider combines snapshots, or the files are copied.
class CopyAgentPaths : public testing::TestWithParam<bool> {
 protected:
  void TearDown() override {
    for (const Snapshot& snapshot : snapshots_) local().delete_snapshot(snapshot);
  }

  /// Returns a snapshot of a sandbox in which root has run the script.
  Snapshot after(const std::string& script, const std::optional<SnapshotRef>& from = {}) {
    const Sandbox sandbox = create_sandbox(
        {.provider = local(), .from = from, .network = NetworkPolicy{NetworkMode::deny_all}});
    output_of(sandbox, {"bash", "-ec", script}, {.user = "0"});
    return keep(sandbox.snapshot());
  }

  Snapshot keep(const Snapshot& snapshot) { return snapshots_.emplace_back(snapshot); }

  static Sandbox carry(const Snapshot& base, const Snapshot& source,
                       const std::vector<std::string>& paths) {
    return evals::create_with_paths(
        {.provider = GetParam() ? local() : plain_provider(), .from = base}, source.id, paths);
  }

  static std::vector<std::string> differences(const Sandbox& sandbox, const Snapshot& from) {
    std::vector<std::string> paths;
    for (const Change& change :
         local().diff(Internals::state_of(sandbox).driver->temporary_snapshot({}), {.since = from}))
      paths.push_back(change.path);
    return paths;
  }

  /// Each entry of a folder, by its path, with its type, owner, mode, time and size.
  static std::map<std::string, std::string> listing(const Sandbox& sandbox,
                                                    const std::string& top) {
    const std::string text =
        output_of(sandbox,
                  {"find", top, "-type", "d", "-printf", R"(%p\n%y %U:%G %m\n)", "-o", "-printf",
                   R"(%p\n%y %U:%G %m %T@ %s %l\n)"},
                  {.cwd = "/", .user = "0"});
    const std::vector<std::string_view> lines = split(text, '\n');
    std::map<std::string, std::string> entries;
    for (std::size_t i = 0; i + 1 < lines.size(); i += 2) entries.emplace(lines[i], lines[i + 1]);
    return entries;
  }

  static Sandbox open(const Snapshot& snapshot) {
    return create_sandbox({.provider = local(), .from = snapshot, .cwd = "/", .user = "0"});
  }

 private:
  std::vector<Snapshot> snapshots_;
};

/// Enough files that undoing them, or copying them, is the slower way to combine snapshots.
constexpr const char* kManyInside = "mkdir /workspace/many; touch /workspace/many/{1..300}";
constexpr const char* kManyOutside = "touch /usr/bin/{1..300}";

TEST_P(CopyAgentPaths, OnlyTheNamedPathsAreTheAgents) {
  const Snapshot base =
      after("echo 1 | tee kept gone edited; mkdir -p /opt/a/b /opt/c; touch /opt/{a/b,c}/{x,y}");
  for (const std::string bulk : {kManyInside, kManyOutside}) {
    const Snapshot source = after(bulk + R"sh(
      rm gone; echo 2 > edited; ln edited linked; ln -s /etc/passwd link; mkfifo fifo; mkdir -m 3770 shared
      install -o 7 -g 8 -m 4711 /dev/null setuid; install -m 0 /dev/null closed; touch -d 2001-01-01 kept
      echo 'exit 0' | tee /usr/local/bin/python3 > /usr/bin/tool; ln /usr/bin/id id; : > id; chmod 700 /usr /; chown 7 /etc
      rm -r /opt/a /opt/c/x; mkdir -p /opt/a/b /srv/new/in; echo 3 | tee /opt/a/b/x /srv/new/{in/x,out}; rm /etc/passwd)sh",
                                  base);
    const Sandbox sandbox = carry(base, source,
                                  {"/workspace/", "/workspace/edited", "/opt/a/b/x", "/opt/c/x",
                                   "/bin/tool", "/srv/new/in", "/no/such"});
    EXPECT_EQ(listing(sandbox, "/workspace"), listing(open(source), "/workspace"));
    EXPECT_EQ(output_of(sandbox, "stat -c %h linked; cat /opt/a/b/x; id -un"), "2\n3\nuser\n");
    std::vector<std::string> outside = differences(sandbox, base);
    std::erase_if(outside, [](const std::string& path) { return path.starts_with("/workspace/"); });
    EXPECT_THAT(outside, ElementsAre("/opt/a/b/x", "/opt/c/x", "/srv/new", "/srv/new/in",
                                     "/srv/new/in/x", "/usr/bin/tool"));
  }
}

TEST_P(CopyAgentPaths, TheAgentsSymlinksAreNotFollowed) {
  const Snapshot base = after("mkdir -p /opt/a/b /opt/c; touch /opt/a/b/x /opt/a/y /opt/c/x");
  const Snapshot source =
      after("mv /opt/a /srv/a; ln -s /srv/a /opt/a; rm -r /opt/c; ln -s /etc /opt/c", base);
  EXPECT_EQ(output_of(carry(base, source, {"/opt/a/b", "/opt/c"}),
                      "find /opt/a /opt/c -printf '%p %y\n'"),
            "/opt/a d\n/opt/a/y f\n/opt/c l\n");
  EXPECT_FAILS(invalid_input, "absolute", carry(base, source, {"opt"}));
}

TEST_P(CopyAgentPaths, RandomTreesComeFromTheRightSide) {
  for (int seed = 1; seed <= count_from_environment("SANDFORK_TEST_DIFFS", 4); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    std::mt19937 random(static_cast<unsigned>(seed));
    const auto some_path = [&] {
      std::string path = "/opt";
      for (auto depth = (random() % 3) + 1; depth > 0; --depth)
        path += random() % 2 == 0 ? "/a" : "/b";
      return path;
    };
    const auto edits = [&] {
      constexpr std::array kEdits{"mkdir -p $p",
                                  "mkdir -p $p; echo $RANDOM > $p/f",
                                  "rm -r $p",
                                  "rm -r $p; mkdir $p",
                                  "chmod 750 $p",
                                  "chown 7:8 $p/f",
                                  "rm -r $p; echo $RANDOM > $p"};
      std::string script = "set +e\n";
      for (int i = 0; i < 20; ++i)
        script += "p=" + some_path() + "; " + kEdits.at(random() % kEdits.size()) + "\n";
      return script + "true";
    };
    const Snapshot base = after(edits());
    const Snapshot source = after((seed % 2 == 0 ? kManyInside : kManyOutside) + ("\n" + edits()),
                                  after(edits(), base));
    const std::vector<std::string> paths{some_path(), some_path(), "/workspace"};
    const auto is_carried = [&](const auto& entry) {
      return std::ranges::any_of(paths, [&](const std::string& path) {
        return (entry.first + "/").starts_with(path + "/");
      });
    };
    auto expected = listing(open(base), "/opt");
    std::erase_if(expected, is_carried);
    const auto of_source = listing(open(source), "/opt");
    auto found = listing(carry(base, source, paths), "/opt");
    for (const auto& entry : of_source) {
      if (!is_carried(entry)) continue;
      expected.insert(entry);
      // A parent that the base lacks is only required to be there.
      for (fs::path parent = fs::path(entry.first).parent_path(); parent != "/opt";
           parent = parent.parent_path()) {
        if (!expected[parent].starts_with('d')) expected[parent] = found[parent];
      }
    }
    EXPECT_EQ(found, expected);
  }
}

INSTANTIATE_TEST_SUITE_P(, CopyAgentPaths, testing::Bool(),
                         [](const auto& each) { return each.param ? "ByGraft" : "ByCopy"; });

}  // namespace
}  // namespace sandfork::test
