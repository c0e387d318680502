// A store on a small disk of its own, which fills up or loses power. Each script runs in a mount
// namespace of its own, which takes the disk away when it ends.
#include <unistd.h>

#include "support/support.hpp"
#include "support/tar.hpp"

namespace sandfork::test {
namespace {

class SmallDisk : public testing::Test {
 protected:
  void SetUp() override {
    if (::geteuid() != 0)
      GTEST_SKIP() << "only root can mount a disk image; the run as root covers this";
  }

  std::string run(const std::string& script) const {
    write_tar(dir_ / "image.tar",
              {probe_entry(),
               {"editor", read_host_file(built_program("sandfork-editor")), S_IFREG | 0755}});
    write_host_file(dir_ / "script", R"sh(set -eu
      trap 'sandfork rm $(sandfork ls --json | jq -r .[].id) 2> /dev/null || true' EXIT
      truncate -s 48M disk; mkfs.ext4 -q -m 0 -b 4096 -N 2000 disk; mkdir first; mount -o loop disk first
      export SANDFORK_HOME=$PWD/first; sandfork image import image.tar tiny > /dev/null
      create() { sandfork create --image tiny --name "$@" > /dev/null; }
      put() { echo $2 | sandfork cp - $1:file; }
      save() { sandfork snapshot create "$@" > /dev/null; }
      restored() { sandfork run --from $1 -- /probe cat file 2>&1 || true; }
      # This writes one block at a time, because a larger write can fail while many blocks are free.
      grow() { dd if=/dev/zero bs=4k >> $1 2> /dev/null; }
      )sh" + script);
    const HostResult result =
        run_on_host("cd " + dir_.path().string() + "; PATH=" + built_program("") +
                    ":$PATH unshare --mount bash script");
    EXPECT_EQ(result.status, 0) << result.err;
    return result.out;
  }

 private:
  TempDir dir_;
};

TEST_F(SmallDisk, AfterAPowerCutEverythingIsWholeOrSaysThatItMayNotBe) {
  EXPECT_THAT(run(R"sh(
    for name in stopped running; do create $name; put $name $name; done
    create durable --durable; put durable durable
    save running --name synced --sync; sandfork stop stopped; sandfork gc 2> /dev/null

    # The flush is held off, and the journal is not: so the disk has this snapshot's names and no data.
    exec 9< first/store/unflushed; flock 9
    put running torn; save running --name torn; sync first/store/snapshots
    cp --sparse=always disk copy; exec 9<&-; sandfork rm stopped running durable

    # The next boot. A sandbox can mount its /proc only while one without a mask is mounted too.
    mkdir second proc; mount -o loop copy second; export SANDFORK_HOME=$PWD/second
    mount -t proc proc proc; echo another-boot > boot_id; mount --bind boot_id /proc/sys/kernel/random/boot_id
    sandfork ls --json | jq -r '.[] | "\(.name) \(.status) \(.damage != null)"'
    sandfork gc > /dev/null; sandfork check --json | jq length || true
    restored synced; restored $(sandfork snapshot ls --json | jq -r '.[] | select(.damage).id')
    for name in stopped durable; do sandfork start $name 2>&1; sandfork cp $name:file -; done
    sandfork start running 2>&1; sandfork rollback running synced; sandfork cp running:file -
    sandfork snapshot rm torn; sandfork check 2>&1)sh"),
              testing::MatchesRegex(
                  "stopped stopped false\nrunning stopped true\ndurable stopped false\n2\n"
                  "running\nsandfork: the machine stopped before the snapshot [^\n]*\n"
                  "stopped\ndurable\nsandfork: [^\n]* may be damaged[^\n]*\nrunning\n"
                  "sandfork: nothing in the store is damaged\n"));
}

TEST_F(SmallDisk, AFullDiskFailsCallsAndLosesNothing) {
  EXPECT_THAT(run(R"sh(
    create box; create spare; put box first; save box --name first --sync; sandfork stop spare
    sandfork exec -d box -- /probe sleep > /dev/null; put box second; head -c 2M /dev/urandom | sandfork cp - box:big
    # A little more room each time, so that each call fails at one step after another.
    grow first/filler || true; sync first/filler; failures=0
    for blocks in $(seq 40); do
      for call in "snapshot create box" "create --from first" "fork spare" "start spare" "stop spare"; do
        sandfork $call > /dev/null 2> error || { grep -q 'No space' error || cat error; failures=$((failures + 1)); }
      done
      truncate -s -4096 first/filler; sync first/filler
    done
    [ $failures -gt 40 ]
    grow first/filler || true
    sandfork rm spare; sandfork gc > /dev/null; sandfork check 2>&1; rm first/filler
    save box --name second; restored first; restored second; sandfork ps box | grep -c running)sh"),
              "sandfork: nothing in the store is damaged\nfirst\nsecond\n1\n");
}

// NOLINTNEXTLINE(misc-multiple-inheritance): this is how GoogleTest adds a parameter to a fixture.
class FullDisk : public SmallDisk, public testing::WithParamInterface<const char*> {
 protected:
  /// The script has `box`, in which `big` takes blocks and inodes, and `fill`.
  std::string run_with_box(const std::string& script) const {
    return run("kind="s + GetParam() + R"sh(
      edit() { printf '%s\n' "${@:2}" | sandfork exec -i $1 -- /editor | sort -u; }
      fill() {
        while find first/store/{trash,unflushed} -mindepth 1 | grep -q .; do sleep 0.01; done
        if [ $kind = blocks ]; then for pass in 1 2; do grow first/filler/0 || sync -f first; done
        else while true > first/filler/$((++count)); do :; done; fi 2> /dev/null
      }
      fails() { ! sandfork "$@" > /dev/null 2> error && grep -q 'No space left' error || { echo "$@"; cat error; }; }
      count=0; mkdir first/filler; create box; put box first; save box --name first --sync
      head -c 8M /dev/zero | sandfork cp - box:big/0
      edit box "write a 1" "link a b" "$(seq -f 'write big/%g x' 600)" > /dev/null
      )sh" + script);
  }
};

INSTANTIATE_TEST_SUITE_P(, FullDisk, testing::Values("blocks", "inodes"),
                         [](const auto& each) { return each.param; });

TEST_P(FullDisk, ASnapshotOrAForkThatFailsChangesNothing) {
  EXPECT_EQ(run_with_box(R"sh(
    fill; fails snapshot create box; fails fork box; fails create --image tiny
    sandfork diff box first -- a
    # Now there is room for the fork's snapshot, and for some of its sandboxes.
    if [ $kind = blocks ]; then truncate -s -300K first/filler/0; else rm first/filler/{1..60}; fi
    sync -f first; fails fork box --count 12
    edit box "append a 2" "remove big"; sandfork cp box:b -; echo
    sync -f first; sandfork fork box --count 12 | wc -l; sandfork check 2>&1)sh"),
            "A /workspace/a\nok\n12\n12\nsandfork: nothing in the store is damaged\n");
}

TEST_P(FullDisk, EveryWayToFreeSpaceWorks) {
  EXPECT_EQ(run_with_box(R"sh(
    create sealed; save sealed --name spare --sync; create stopped; sandfork stop stopped
    fill; sandfork gc 2> /dev/null
    fill; sandfork stop box
    fill; sandfork diff box first -- a
    fill; sandfork start box; edit box "append a 2"; sandfork cp box:b -; echo
    fill; sandfork exec sealed -- /probe cat /etc/hosts | grep -c sandbox
    fill; sandfork snapshot rm spare
    fill; sandfork rm stopped sealed
    fill; sandfork rollback box first; sandfork cp box:file -
    sandfork gc 2> /dev/null; ls first/store/reserve | wc -l; sandfork check 2>&1)sh"),
            "A /workspace/a\nok\n12\n1\nfirst\n9\nsandfork: nothing in the store is damaged\n");
}

}  // namespace
}  // namespace sandfork::test
