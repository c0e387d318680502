// Tests that directories can be renamed after a snapshot, both in the source and in a restore.
#include "contract/contract.hpp"

namespace sandfork::test {
namespace {

using AfterSnapshot = std::function<void(const Sandbox&)>;

/// The files are spread over several layers, as after real use.
void in_source_and_restore(const Sandbox& source, const AfterSnapshot& check) {
  for (int layer = 0; layer < 2; ++layer) {
    source.fork();
    output_of(source, "touch /tmp/layer");
  }
  check(source.fork().at(0));
  check(source);
}

TEST_P(Contract, GitAndMakeSeeNoChangeAndCanMoveDirectories) {
  NEEDS_MODE(snapshot, filesystem);
  const Sandbox source = create();
  output_of(source,
            R"sh(set -e; git init -q; mkdir -p dir/sub; echo 1 > dir/sub/in; echo out > .gitignore
    printf 'out: dir/sub/in\n\tcp $< $@\n' > Makefile; make; git add .
    git -c user.name=test -c user.email=test@localhost commit -qm One)sh");
  in_source_and_restore(source, [](const Sandbox& sandbox) {
    EXPECT_EQ(output_of(sandbox, "make -q && git status --short"), "");
    EXPECT_EQ(output_of(sandbox, "git mv dir other && git status --short"),
              "R  dir/sub/in -> other/sub/in\n");
  });
}

TEST_P(Contract, ARenamedDirectoryKeepsEverything) {
  NEEDS_MODE(snapshot, filesystem);
  const Sandbox source = create();
  output_of(source, R"sh(set -e; mkdir -p a/empty a/sub b c/d
    echo 1 > a/file; ln a/file a/sub/twin; ln -s x a/link; mkfifo a/fifo; touch a/gone b/other
    sudo sh -c 'mkdir -m 2700 a/roots; echo 2 > a/roots/file; chmod 4755 a/roots/file'
    sudo touch -h -d @5.000000007 a/* a)sh");
  in_source_and_restore(source, [](const Sandbox& sandbox) {
    const std::string describe =
        "sudo find . -printf '%p %y %m %U %T@ %l\\n' | sort; stat -c %h file";
    output_of(sandbox, "rm a/gone; mkdir a/new");
    const std::string before = output_of(sandbox, describe, {.cwd = "a"});
    output_of(sandbox, {"python3", "-c", R"py(
import ctypes, os
os.rename("a/", "/workspace/c/moved")
os.rename("d", "e", src_dir_fd=os.open("c", os.O_RDONLY), dst_dir_fd=os.open(".", os.O_RDONLY))
assert ctypes.CDLL(None).renameat2(-100, b"c/moved", -100, b"b", 2) == 0  # An exchange.
)py"});
    EXPECT_EQ(output_of(sandbox, describe, {.cwd = "b"}), before);
    EXPECT_EQ(output_of(sandbox,
                        "ls -A . c/moved; ls -A / | grep -vx -e .sandfork -e .dockerenv | grep -c "
                        "'^[.]' || true"),
              ".:\nb\nc\ne\n\nc/moved:\nother\n0\n");
  });
}

TEST_P(Contract, ARenameThatShouldFailDoes) {
  NEEDS_MODE(snapshot, filesystem);
  const Sandbox sandbox = create();
  const std::string rename =
      "import os, sys\ntry: os.rename(*sys.argv[1:])\nexcept OSError as e: print(e.strerror)";
  EXPECT_EQ(output_of(sandbox, {"python3", "-c", rename, "/etc/apt", "/etc/other"}),
            "Permission denied\n");
  EXPECT_EQ(
      output_of(sandbox, {"python3", "-c", rename, "/etc/apt", "/etc/skel"}, {.user = "root"}),
      "Directory not empty\n");
  EXPECT_EQ(
      output_of(sandbox, {"python3", "-c", rename, "/etc/apt", "/etc/skel"}, {.user = "root"}),
      "Directory not empty\n");
  EXPECT_TRUE(sandbox.files().exists("/etc/apt/apt.conf.d"));
}

TEST_P(Contract, ARenameThatDoesNothingLeavesTheDirectoryAlone) {
  NEEDS_MODE(snapshot, filesystem);
  const Sandbox sandbox = create();
  output_of(sandbox, "mkdir -p dir full/entry; touch dir/file plain; sudo mkdir /tmp/roots");
  // If either directory were replaced, it would not be the one that is open.
  EXPECT_EQ(output_of(sandbox.fork().at(0), {"python3", "-c", R"py(
import errno, os
held = {path: os.open(path, os.O_RDONLY) for path in ("dir", "/tmp/roots")}
for pair in ("dir dir", "dir full", "dir plain", "dir /etc/new", "dir missing/new", "dir /dev/shm/new", "/tmp/roots /tmp/new"):
    try: os.rename(*pair.split())
    except OSError: print("refused", end=" ")
print(all(os.path.samestat(os.fstat(fd), os.stat(path)) for path, fd in held.items()))
)py"}),
            "refused refused refused refused refused refused True\n");
}

TEST_P(Contract, ARenameLosesNothingThatAnotherProcessAppends) {
  NEEDS_MODE(snapshot, filesystem);
  NEEDS(live_snapshot);
  NEEDS(processes);
  const Sandbox source = create();
  output_of(source, "mkdir dir; cd dir; seq 1000 > log; seq 300 | xargs touch");
  for (const Sandbox& sandbox : source.fork({.count = 5})) {
    Process writer = start_until_ready(
        sandbox, "echo; n=1000; while echo more >> dir/log; do n=$((n + 1)); done; echo $n");
    output_of(sandbox, "mv dir other");
    const std::string lines = writer.wait().out;
    EXPECT_EQ(output_of(sandbox, "wc -l < other/log; ls"), lines + "other\n");
  }
}

TEST_P(Contract, PackageManagersUpgradeWhatASnapshotHolds) {
  NEEDS_MODE(snapshot, filesystem);
  const Sandbox source = create();
  source.files().write("pack.sh", R"sh(set -e; v=$1
    mkdir -p $v/package/lib $v/deb/DEBIAN $v/deb/opt/tool $v/wheel/tool/sub $v/wheel/tool-$v.dist-info; cd $v
    echo "{\"name\": \"tool\", \"version\": \"$v\", \"main\": \"lib\"}" > package/package.json
    echo "console.log('$v')" > package/lib/index.js; tar -czf tool.tgz package
    printf 'Package: tool\nVersion: %s\nArchitecture: all\nMaintainer: nobody\nDescription: tool\n' $v > deb/DEBIAN/control
    # The upgrade replaces a directory by a file, which dpkg does by renaming it.
    if [ $v = 1.0.0 ]; then mkdir deb/opt/tool/part; echo $v > deb/opt/tool/part/file; else echo $v > deb/opt/tool/part; fi
    dpkg-deb --root-owner-group -b deb tool.deb
    cd wheel; echo "print('$v')" > tool/__init__.py; touch tool/sub/__init__.py; info=tool-$v.dist-info
    printf 'Metadata-Version: 2.1\nName: tool\nVersion: %s\n' $v > $info/METADATA
    printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' > $info/WHEEL
    touch $info/RECORD; find * -type f -printf '%p,,\n' > $info/RECORD; python3 -m zipfile -c ../tool-$v-py3-none-any.whl *)sh");
  const std::string install = R"sh(set -e; cd $V; { npm install -g --offline --no-audit tool.tgz
    pip install --no-index *.whl; sudo dpkg -i tool.deb; } >&2; cd /
    node "$(npm root -g)/tool"; python3 -c 'import tool'; cat $(find /opt/tool -type f))sh";
  output_of(source, "sh pack.sh 1.0.0; sh pack.sh 2.0.0");
  ASSERT_EQ(output_of(source, install, {.env = {{"V", "1.0.0"}}}), "1.0.0\n1.0.0\n1.0.0\n");
  in_source_and_restore(source, [&](const Sandbox& sandbox) {
    EXPECT_EQ(output_of(sandbox, install, {.env = {{"V", "2.0.0"}}}), "2.0.0\n2.0.0\n2.0.0\n");
  });
}

}  // namespace
}  // namespace sandfork::test
