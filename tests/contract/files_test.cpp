// Tests the file calls, uploads and downloads of every provider.
#include <algorithm>
#include <stdexcept>

#include "contract/contract.hpp"

namespace sandfork::test {
namespace {

/// A service may keep something of its own in /workspace.
constexpr const char* kEmptyFolder = "/empty";

TEST_P(Contract, FilesAreTheOnesThatCommandsSee) {
  const Sandbox sandbox = create();
  const std::string bytes = random_bytes(5'000'000);
  sandbox.files().write("new/dir/file", bytes);
  EXPECT_EQ(output_of(sandbox, "cp new/dir/file /tmp/copy; stat -c '%U %a' new new/dir/file"),
            "user 755\nuser 644\n");
  EXPECT_TRUE(sandbox.files().read("../tmp/copy") == bytes);
  sandbox.files().write("empty", "");
  EXPECT_EQ(sandbox.files().read("empty"), "");
}

TEST_P(Contract, FilesCanBeGivenAnOwnerAndAttributes) {
  const Sandbox sandbox = create();
  const Files files = sandbox.files().owned_by("root");
  const Attributes attributes{{"a.b", "c\0d"s}};
  files.write("new/file", "", {.attributes = attributes});
  EXPECT_EQ(output_of(sandbox, "stat -c %U new new/file"), "root\nroot\n");
  files.write("new/file", "again");
  EXPECT_EQ(files.list("new").at(0).attributes, attributes);
  files.write("new/file", "", {.attributes = Attributes()});
  EXPECT_THAT(files.stat("new/file").attributes, IsEmpty());
  EXPECT_FAILS(invalid_input, "overlay",
               files.write("a", "", {.attributes = {{{"overlay.opaque", "y"}}}}));
  EXPECT_FAILS(not_found, "missing", sandbox.files().owned_by("missing").mkdir("other"));
}

TEST_P(Contract, AWatchTellsOfChangesBelowADirectory) {
  const Sandbox sandbox = create();
  const Files files = sandbox.files();
  files.mkdir("top/old");
  Watch watch = files.watch("top", {.recursive = true});
  const auto expect = [&](const std::vector<FileEvent>& wanted) {
    std::vector<FileEvent> seen;
    while (seen.size() < wanted.size())
      std::ranges::copy(watch.read({.timeout = 60s}), std::back_inserter(seen));
    EXPECT_EQ(seen, wanted);
  };
  using enum FileEvent::Kind;
  files.write("top/old/a", "x");
  expect({{created, "old/a"}, {written, "old/a"}});
  files.move("top/old", "top/new");
  expect({{moved_away, "old"}, {created, "new"}, {created, "new/a"}});
  output_of(sandbox, "chmod 600 top/new/a; rm -r top");
  expect({{attributes, "new/a"}, {removed, "new/a"}, {removed, "new"}, {removed, "."}});
  EXPECT_FAILS(timeout, "", watch.read({.timeout = 10ms}));
  EXPECT_FAILS(not_found, "top", files.watch("top"));
  EXPECT_FAILS(invalid_input, "passwd", files.watch("/etc/passwd"));
}

TEST_P(Contract, FilesStreamInBothDirections) {
  const Sandbox sandbox = create();
  constexpr std::size_t kSize = 80'000'000;
  std::size_t left = kSize;
  sandbox.files().write("big", [&](std::span<char> buffer) {
    const std::size_t count = std::min(left, buffer.size());
    std::fill_n(buffer.data(), count, 'x');
    left -= count;
    return count;
  });
  std::size_t received = 0;
  sandbox.files().read("big", [&](std::string_view bytes) {
    if (bytes == std::string(bytes.size(), 'x')) received += bytes.size();
  });
  EXPECT_EQ(received, kSize);

  output_of(sandbox, "truncate -s 1T huge");
  EXPECT_FAILS(exhausted, "stream it", sandbox.files().read("huge"));
}

TEST_P(Contract, AWriteKeepsTheOwnerAndModeOfWhatItReplaces) {
  const Sandbox sandbox = create();
  output_of(sandbox, "echo long old text > /etc/tool; chmod 750 /etc/tool", {.user = "root"});
  sandbox.files().write("/etc/tool", "new");
  EXPECT_EQ(output_of(sandbox, "sudo cat /etc/tool; stat -c ' %U %a' /etc/tool"), "new root 750\n");
  sandbox.files().write("/etc/tool", "new", {.mode = 0600});
  EXPECT_EQ(sandbox.files().stat("/etc/tool").mode, 0600U);
}

TEST_P(Contract, AFailedWriteLeavesTheOldFile) {
  const Sandbox sandbox = create({.cwd = kEmptyFolder});
  sandbox.files().write("file", "old");
  const Source breaks_off = [calls = 0](std::span<char> buffer) mutable {
    if (++calls == 5) throw std::logic_error("the user's own");
    return buffer.size();
  };
  EXPECT_THROW(sandbox.files().write("file", breaks_off), std::logic_error);
  EXPECT_EQ(output_of(sandbox, "ls -A; cat file"), "file\nold");
}

TEST_P(Contract, ListAndStatDescribeEntries) {
  const Sandbox sandbox = create({.cwd = kEmptyFolder});
  output_of(sandbox,
            "printf abc > a; touch -d @5.000000007 a; mkdir B; ln -s nowhere \"$(printf "
            "'\\377\\nz')\"; mkfifo .fifo; ln -s B to-dir");
  const Files files = sandbox.files();
  std::vector<std::pair<std::string, FileType>> entries;
  for (const FileInfo& info : files.list(".")) entries.emplace_back(info.name, info.type);
  using enum FileType;
  using testing::Pair;
  EXPECT_THAT(entries, ElementsAre(Pair(".fifo", other), Pair("B", directory), Pair("a", file),
                                   Pair("to-dir", symlink), Pair("\xff\nz", symlink)));

  const FileInfo info = files.stat("a");
  EXPECT_EQ(std::tuple(info.size, info.mode, info.uid, info.gid), std::tuple(3, 0644, 1000, 1000));
  EXPECT_EQ(info.modified.time_since_epoch(), 5s + 7ns);
  EXPECT_EQ(files.stat("\xff\nz").link_target, "nowhere");
  EXPECT_EQ(files.stat("to-dir/").type, directory);
  EXPECT_TRUE(files.exists("\xff\nz"));
  EXPECT_FALSE(files.exists("nowhere") || files.exists("a/below"));

  output_of(sandbox, "cd B; seq 2500 | xargs touch");
  EXPECT_EQ(files.list("to-dir").size(), 2500U);
}

TEST_P(Contract, MkdirMoveAndRemove) {
  const Sandbox sandbox = create({.cwd = kEmptyFolder});
  const Files files = sandbox.files();
  files.mkdir("a/b");
  files.mkdir("a/b");
  files.write("a/b/file", "text");
  files.move("a", "c/d");
  EXPECT_EQ(files.read("c/d/b/file"), "text");
  EXPECT_FALSE(files.exists("a"));

  output_of(sandbox, "ln -s c link; ln -s /etc c/out");
  files.remove("link/", {.recursive = true});
  EXPECT_TRUE(files.exists("c/d"));
  EXPECT_FAILS(conflict, "recursive", files.remove("c"));
  files.remove("c", {.recursive = true});
  files.remove("c");
  EXPECT_THAT(files.list("."), IsEmpty());
  EXPECT_TRUE(files.exists("/etc/passwd"));
}

TEST_P(Contract, ADirectoryOfTheImageCanBeMoved) {
  const Sandbox sandbox = create();
  const std::string describe = "find . -printf '%p %y %m %u %T@ %l\\n' | sort";
  const std::string before = output_of(sandbox, describe, {.cwd = "/etc/apt"});
  EXPECT_FAILS(conflict, "not empty", sandbox.files().move("/etc/apt", "/usr"));
  sandbox.files().move("/etc/apt", "moved");
  EXPECT_EQ(output_of(sandbox, describe, {.cwd = "moved"}), before);
  EXPECT_FALSE(sandbox.files().exists("/etc/apt"));
}

TEST_P(Contract, BadPathsNameTheCause) {
  const Sandbox sandbox = create({.cwd = kEmptyFolder});
  const Files files = sandbox.files();
  output_of(sandbox, "mkfifo fifo; ln -s loop loop; touch file");
  EXPECT_FAILS(not_found, "/empty/missing", files.read("missing"));
  EXPECT_FAILS(not_found, "/empty/missing", files.stat("missing"));
  EXPECT_FAILS(not_found, "/empty/missing", files.list("missing"));
  EXPECT_FAILS(not_found, "/empty/missing", files.move("missing", "made/up"));
  EXPECT_FAILS(invalid_input, "directory", files.read("/etc"));
  EXPECT_FAILS(invalid_input, "directory", files.write("/etc", "text"));
  EXPECT_FAILS(invalid_input, "directory", files.write("made/", "text"));
  EXPECT_FAILS(invalid_input, "directory", files.mkdir("file"));
  EXPECT_FAILS(invalid_input, "regular file", files.read("fifo"));
  EXPECT_FAILS(invalid_input, "regular file", files.write("fifo", "text"));
  EXPECT_FAILS(invalid_input, "loop", files.write("loop", "text"));
  EXPECT_FAILS(invalid_input, "empty", files.read(""));
  EXPECT_FAILS(invalid_input, "NUL", files.read("file\0more"s));
  EXPECT_FAILS(invalid_input, "4095", files.read(std::string(5000, 'a')));
  for (const char* root : {"/", "//", "/.", "/etc/.."}) {
    EXPECT_FAILS(invalid_input, "refusing", files.remove(root, {.recursive = true}));
  }
  EXPECT_EQ(output_of(sandbox, "ls -A"), "fifo\nfile\nloop\n");
}

TEST_P(Contract, SymlinksResolveInsideTheSandbox) {
  const TempDir host;
  write_host_file(host / "secret", "the host's");
  const Sandbox sandbox = create();
  const Files files = sandbox.files();
  output_of(sandbox, "ln -s $HOST/secret absolute; ln -s ../../../..$HOST dir",
            {.env = {{"HOST", host.path()}}});
  EXPECT_FAILS(not_found, "absolute", files.read("absolute"));

  files.write("absolute", "the sandbox's");
  EXPECT_EQ(files.read("dir/secret"), "the sandbox's");
  EXPECT_EQ(files.stat("absolute").type, FileType::symlink);
  files.download("absolute", host / "downloaded");
  EXPECT_EQ(read_host_file(host / "downloaded"), "the sandbox's");
  files.upload(host / "downloaded", "dir/uploaded");
  files.remove("dir/secret");
  EXPECT_EQ(read_host_file(host / "secret"), "the host's");
  EXPECT_FALSE(fs::exists(host / "uploaded"));
}

TEST_P(Contract, TreesMakeTheRoundTrip) {
  const TempDir host;
  const std::string in_host = "cd " + host.path().string() + "; ";
  ASSERT_EQ(run_on_host(in_host + R"sh(set -e; mkdir -p tree/{empty,deep/er,read-only}; cd tree
    echo text > 'a b'; echo more > $'new\nline\xff'; chmod 751 'a b'; ln 'a b' deep/er/twin
    ln -s /etc/passwd absolute; ln -s nowhere dangling; mkfifo fifo; touch read-only/file
    truncate -s 1G sparse; echo middle | dd of=sparse bs=1M seek=500 conv=notrunc
    touch -h -d @1234.123456789 'a b' dangling empty; chmod 555 read-only)sh")
                .status,
            0);
  const std::string describe =
      "find . -printf '%p %y %m %n %T@ %l\\n' | LC_ALL=C sort; cat 'a b' new*; stat -c %s sparse; "
      "tail -c +524288001 sparse | head -c 6; [ $(stat -c %b sparse) -lt 1000 ] && echo sparse";
  const std::string original = run_on_host(in_host + "cd tree; " + describe).out;

  const Sandbox sandbox = create();
  sandbox.files().upload(host / "tree", "in/tree");
  EXPECT_EQ(output_of(sandbox, "find in ! -user user"), "");
  EXPECT_EQ(output_of(sandbox, "cat 'a b' deep/er/twin", {.cwd = "in/tree"}), "text\ntext\n");
  sandbox.files().download("in/tree", host / "out/tree");
  EXPECT_EQ(run_on_host(in_host + "cd out/tree; " + describe).out, original);
  run_on_host(in_host + "chmod -R u+w .");
}

TEST_P(Contract, AnUploadMergesIntoWhatIsThere) {
  const TempDir host;
  write_host_file(host / "tree/bin/tool", "new");
  write_host_file(host / "tree/tmp/file", "new");
  const Sandbox sandbox = create();
  sandbox.files().write("/tmp/file", "old");
  sandbox.files().write("/tmp/other", "old");
  sandbox.files().upload(host / "tree", "/");
  EXPECT_EQ(output_of(sandbox, "cat /usr/bin/tool /tmp/file /tmp/other; stat -c ' %U %a' /tmp"),
            "newnewold root 1777\n");
  EXPECT_FAILS(not_found, "missing", sandbox.files().upload(host / "missing", "made/up"));
  EXPECT_FALSE(sandbox.files().exists("made"));
}

TEST_P(Contract, ADownloadCannotBeSteeredBySymlinksOrMakeSetuidFiles) {
  const TempDir host;
  write_host_file(host / "outside/file", "the host's");
  const Sandbox sandbox = create();
  output_of(sandbox, "mkdir out; ln -s $HOST out/dir; ln -s $HOST/file out/file",
            {.env = {{"HOST", host / "outside"}}});
  sandbox.files().download("out", host / "out");

  output_of(sandbox, "rm out/file; echo evil > out/file; chmod 6755 out/file");
  sandbox.files().download("out", host / "out");
  EXPECT_EQ(fs::symlink_status(host / "out/file").permissions(), fs::perms{0755});

  output_of(sandbox, "rm out/dir; mkdir out/dir; echo evil > out/dir/file");
  EXPECT_FAILS(conflict, "out/dir", sandbox.files().download("out", host / "out"));
  EXPECT_EQ(read_host_file(host / "outside/file"), "the host's");
}

TEST_P(Contract, ACopyRespectsWhatIsAtItsDestination) {
  const TempDir host;
  write_host_file(host / "file", "new");
  const Sandbox sandbox = create();
  output_of(sandbox, "sudo touch roots; ln -s roots link; mkdir -m 777 open");
  sandbox.files().upload(host / "file", "link");
  EXPECT_EQ(output_of(sandbox, "cat roots; stat -c ' %U' roots; readlink link"),
            "new root\nroots\n");

  ASSERT_EQ(::mkfifo((host / "fifo").c_str(), 0600), 0);
  fs::create_symlink("file", host / "link");
  EXPECT_FAILS(conflict, "special file", sandbox.files().download("roots", host / "fifo"));
  EXPECT_FAILS(conflict, "symlink", sandbox.files().download("roots", host / "link"));
  const mode_t before = ::umask(027);
  sandbox.files().download("open", host / "open");
  ::umask(before);
  EXPECT_EQ(fs::status(host / "open").permissions(), fs::perms{0750});
}

}  // namespace
}  // namespace sandfork::test
