// Tests snapshots of a sandbox whose processes keep running.
#include "contract/contract.hpp"

namespace sandfork::test {
namespace {

constexpr const char* kSqliteWriter = R"py(
import os, random, sqlite3, sys
db = sqlite3.connect("db", isolation_level=None, timeout=600)
db.executescript("""PRAGMA journal_mode = WAL; PRAGMA mmap_size = 268435456; PRAGMA wal_autocheckpoint = 40;
    CREATE TABLE IF NOT EXISTS accounts(id INTEGER PRIMARY KEY, balance, filler);
    CREATE INDEX IF NOT EXISTS by_filler ON accounts(filler);
    CREATE TABLE IF NOT EXISTS commits AS SELECT 0 AS count;""")
print(flush=True)
while True:
    db.execute("BEGIN IMMEDIATE")
    for amount in (7, -7):
        db.execute("""INSERT INTO accounts VALUES (?, ?, ?) ON CONFLICT DO UPDATE
            SET balance = balance + excluded.balance, filler = excluded.filler""",
            (random.randrange(500), amount, os.urandom(random.randrange(3000))))
    db.execute("UPDATE commits SET count = count + 1")
    db.execute("COMMIT")
)py";

constexpr const char* kSqliteChecker = R"py(
import sqlite3
db = sqlite3.connect("db")
print(*(db.execute(query).fetchone()[0] for query in
    ("SELECT count FROM commits", "PRAGMA integrity_check", "SELECT total(balance) FROM accounts")))
)py";

TEST_P(Contract, ADatabaseUnderConstantWritesIsWholeInEveryRestore) {
  NEEDS(live_snapshot);
  NEEDS(processes);
  const Sandbox source = create();
  for (int writers = 0; writers < 2; ++writers)
    start_until_ready(source, {"python3", "-c", kSqliteWriter});
  std::vector<int> commits;
  for (int round = count_from_environment("SANDFORK_DATABASE_SNAPSHOTS", 25); round > 0; --round) {
    const std::string found =
        output_of(create({.from = snapshot_of(source)}), {"python3", "-c", kSqliteChecker});
    ASSERT_THAT(found, testing::EndsWith(" ok 0.0\n"));
    commits.push_back(std::stoi(found));
  }
  EXPECT_TRUE(std::ranges::is_sorted(commits));
  EXPECT_LT(commits.front(), commits.back());
  for (const ProcessInfo& writer : source.processes().list()) EXPECT_FALSE(writer.exit);
}

TEST_P(Contract, ASnapshotIsOneInstantAcrossFilesAndProcesses) {
  NEEDS(live_snapshot);
  NEEDS(processes);
  const Sandbox source = create();
  // A new process writes each line, to `z` first. A copy that let the processes run would have more
  // lines in `z`.
  output_of(source, "touch a z; seq 500 | sed s/^/m/ | xargs touch");
  start_until_ready(source, "echo; while :; do /bin/echo >> z; /bin/echo >> a; touch m*; done");
  for (int round = 0; round < 15; ++round) {
    EXPECT_THAT(
        output_of(create({.from = snapshot_of(source)}), "echo $(($(wc -l < z) - $(wc -l < a)))"),
        testing::AnyOf("0\n", "1\n"));
  }
}

TEST_P(Contract, WritesThroughAMappingReachEverySnapshot) {
  NEEDS(live_snapshot);
  NEEDS(processes);
  const Sandbox source = create();
  source.files().write("old\nfile", "0");
  snapshot_of(source);
  // Once a page is dirty, writing to it again sets no time. The last write is unmapped before we
  // look.
  Process writer = start_until_ready(source, {"python3", "-c", R"py(
import mmap, os, sys
open("new", "w").write("0")
maps = [mmap.mmap(os.open(name, os.O_RDWR), 1) for name in ("old\nfile", "new")]
print(flush=True)
for line in sys.stdin:
    for each in maps:
        each[0] = ord(line[0])
        if line[0] == "4": each.close()
    print(flush=True)
)py"});
  for (const std::string digit : {"1", "2", "3", "4"}) {
    writer.write(digit + "\n");
    ASSERT_TRUE(writer.read());
    EXPECT_EQ(output_of(create({.from = snapshot_of(source)}), "cat old* new"), digit + digit);
  }
}

TEST_P(Contract, ProcessesCarryOnUnharmed) {
  NEEDS(live_snapshot);
  NEEDS(processes);
  const Sandbox source = create();
  // The program has threads, a vfork, signals that must each arrive, a stopped job, and a parent
  // that would notice its child being stopped.
  Process busy = start_until_ready(source, {"python3", "-c", R"py(
import os, signal, subprocess, sys, threading, time
stopped, watched = (subprocess.Popen(["sleep", "1000"]) for _ in range(2))
stopped.send_signal(signal.SIGSTOP); os.waitpid(stopped.pid, os.WUNTRACED)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGRTMIN])
done, sent = threading.Event(), []
def work():
    while not done.is_set():
        subprocess.run(["true"], check=True); os.kill(os.getpid(), signal.SIGRTMIN); sent.append(1)
        signal.sigwait([signal.SIGRTMIN])
threads = [threading.Thread(target=work) for _ in range(4)]
for thread in threads: thread.start()
print(flush=True); sys.stdin.read(); done.set()
for thread in threads: thread.join()
print(len(sent) > 0, open(f"/proc/{stopped.pid}/stat").read().split()[2],
      os.waitpid(watched.pid, os.WNOHANG | os.WUNTRACED | os.WCONTINUED))
)py"});
  for (int round = 0; round < 40; ++round) snapshot_of(source);
  busy.close_stdin();
  const RunResult result = busy.wait({.timeout = 60s});
  EXPECT_EQ(result.out + result.err, "True T (0, 0)\n");
}

#ifdef __x86_64__
TEST_P(Contract, AWriteThatWaitsForRoomIsNotCutShort) {
  NEEDS_MODE(snapshot, filesystem);
  NEEDS(live_snapshot);
  NEEDS(processes);
  const Sandbox source = create();
  // The second write is cut short by a signal, as it would be anywhere.
  Process process = start_until_ready(source, {"python3", "-c", R"py(
import os, signal, sys, threading
data, (reading, writing), counts = os.urandom(1_000_000), os.pipe(), []
signal.signal(signal.SIGUSR1, lambda *_: None)
writer = threading.Thread(target=lambda: counts.extend(os.write(writing, data) for _ in range(2)))
writer.start()
with open(reading, "rb", buffering=0) as pipe:
    got = b""
    while len(got) < len(data):
        print(flush=True); sys.stdin.readline(); got += pipe.read(min(65536, len(data) - len(got)))
    pipe.read(1); print(flush=True); sys.stdin.readline()
    signal.pthread_kill(writer.ident, signal.SIGUSR1); writer.join()
os.write(2, f"{got == data} {counts[0]} {0 < counts[1] < len(data)}\n".encode())
)py"});
  for (auto output = std::optional<Output>(Output{}); output;
       output = process.read({.timeout = 60s})) {
    if (output->stream == Stream::err) {
      EXPECT_EQ(output->bytes, "True 1000000 True\n");
      return;
    }
    snapshot_of(source);
    process.write("\n");
  }
  FAIL() << "it ended without a verdict";
}
#endif

TEST_P(Contract, ATransferInProgressIsNotHalfInASnapshot) {
  NEEDS(live_snapshot);
  const Sandbox source = create();
  source.files().write("file", "old");
  std::vector<Snapshot> taken;
  source.files().write("file", [&](std::span<char> buffer) {
    taken.push_back(snapshot_of(source));
    return taken.size() < 3 ? buffer.size() : 0;
  });
  for (const Snapshot& snapshot : taken) {
    const Sandbox copy = create({.from = snapshot});
    EXPECT_EQ(copy.files().read("file"), "old");
    if (has(Capability::snapshot, CapabilityMode::filesystem)) {
      EXPECT_EQ(output_of(copy, "ls -A"), "file\n");
    }
  }
  EXPECT_GT(source.fork().at(0).files().stat("file").size, 3U);
}

}  // namespace
}  // namespace sandfork::test
