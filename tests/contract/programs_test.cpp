// Ordinary programs work as they do in a Docker container or on a plain Debian machine.
#include "contract/contract.hpp"

namespace sandfork::test {
namespace {

std::string python(const Sandbox& sandbox, const std::string& source) {
  sandbox.files().write("/tmp/program.py", source);
  return output_of(sandbox, {"python3", "/tmp/program.py"});
}

TEST_P(Contract, TheDefaultImageHasItsTools) {
  EXPECT_EQ(output_of(create(), R"(
    node -e 'console.log(require("zlib").gunzipSync(require("zlib").gzipSync("node")) + "")'
    echo '{"a": "jq"}' | jq -r .a | rg jq
    curl -s file:///etc/debian_version | cmp - /etc/debian_version && echo curl
    python3 -c 'import ssl; print(len(ssl.create_default_context().get_ca_certs()) > 100)'
    git init -q . && git -c user.name=a -c user.email=a@example.org commit -qm one --allow-empty
    git log --format=%s; stat -c %U .)"),
            "node\njq\ncurl\nTrue\none\nuser\n");
}

TEST_P(Contract, SudoNeedsNoPasswordAndDoesNotComplain) {
  const RunResult result = create().run("sudo id -u && sudo su -l user -c 'id -un'");
  EXPECT_EQ(result.out, "0\nuser\n");
  EXPECT_EQ(result.err, "");
}

TEST_P(Contract, TheUserCanInstallPackages) {
  const Sandbox sandbox = create();
  const Files files = sandbox.files();
  files.write("js/package.json", R"({"name": "hi", "version": "1.0.0", "bin": {"hi": "hi.js"}})");
  files.write("js/hi.js", "#!/usr/bin/env node\nconsole.log('from npm')");
  files.write("deb/DEBIAN/control",
              "Package: hi\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: hi\n");
  files.write("deb/usr/share/hi/text", "from apt\n");
  EXPECT_EQ(output_of(sandbox, R"sh(set -e
    { npm install -g --offline ./"$(npm pack --silent ./js)"
      dpkg-deb --build deb hi.deb
      sudo apt-get install -y ./hi.deb
      python3 -m venv venv; } >&2
    hi; cat /usr/share/hi/text; venv/bin/python -m pip --version | cut -c1-3)sh"),
            "from npm\nfrom apt\npip\n");
}

TEST_P(Contract, TheStandardDevicesAreThere) {
  const RunResult result = create().run({"bash", "-ec", R"(
    echo out > /dev/stdout; echo err > /dev/stderr; cat /dev/stdin
    cat <(echo substituted); head -qc 1 /dev/zero /dev/urandom /dev/random | wc -c
    echo gone > /dev/null; ! echo full 2>/dev/null > /dev/full
    script -qec 'tty' /dev/null)"},
                                        {.input = "in\n"});
  EXPECT_EQ(result.out, "out\nin\nsubstituted\n3\n/dev/pts/0\r\n");
  EXPECT_EQ(result.err, "err\n");
}

TEST_P(Contract, CommandsStartWithCleanSignalsAndDescriptors) {
  const Sandbox sandbox = create();
  EXPECT_EQ(output_of(sandbox, {"grep", "-E", "Sig(Blk|Ign)|Umask", "/proc/self/status"}),
            "Umask:\t0022\nSigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n");
  EXPECT_EQ(output_of(sandbox, {"ls", "/proc/self/fd"}), "0\n1\n2\n3\n");
  EXPECT_EQ(sandbox.run("yes | head -1").err, "");
}

TEST_P(Contract, OrphansAreReaped) {
  const Sandbox sandbox = create();
  EXPECT_EQ(output_of(sandbox,
                      "(true &); while ps -eo comm | grep -q '^true'; do :; done; "
                      "while ps -eo stat | grep -q Z; do :; done; echo clean",
                      {.timeout = 60s}),
            "clean\n");
}

TEST_P(Contract, ServersWorkOnLoopback) {
  EXPECT_EQ(python(create(), R"(
import socket
for host, port in [("localhost", 80), (socket.gethostname(), 8000)]:
    with socket.create_server((host, port)) as server, socket.create_connection((host, port)) as client:
        client.sendall(b"hi")
        print(server.accept()[0].recv(2).decode())
ping = socket.socket(socket.AF_INET, socket.SOCK_DGRAM, socket.IPPROTO_ICMP)
ping.sendto(b"\x08" + bytes(7), ("127.0.0.1", 0))
print(ping.recv(8)[0], socket.if_nameindex()[0][1])
)"),
            "hi\nhi\n0 lo\n");
}

TEST_P(Contract, SharedMemoryThreadsAndLocksWork) {
  EXPECT_EQ(python(create(), R"(
import concurrent.futures as futures, fcntl, multiprocessing.shared_memory, os, socket, sqlite3
if __name__ == "__main__":
    with futures.ProcessPoolExecutor(2) as processes, futures.ThreadPoolExecutor(2) as threads:
        print(list(processes.map(abs, [-1])), list(threads.map(abs, [-2])))
    memory = multiprocessing.shared_memory.SharedMemory(create=True, size=200 << 20)
    memory.buf[-1] = 1
    memory.close(); memory.unlink()
    print(sqlite3.connect("db").execute("pragma journal_mode=wal").fetchone()[0])
    fcntl.flock(open("lock", "w"), fcntl.LOCK_EX)
    socket.socket(socket.AF_UNIX).bind("/tmp/socket")
    os.mkfifo("fifo"); os.setxattr("lock", "user.note", b"x")
)"),
            "[1] [2]\nwal\n");
}

TEST_P(Contract, DebuggersCanTraceTheirChildren) {
  EXPECT_EQ(python(create(), R"(
import ctypes, os, signal
child = os.fork()
if child == 0:
    os._exit(1) if ctypes.CDLL(None).ptrace(0, 0, 0, 0) else os.execv("/bin/true", ["true"])
print(os.WSTOPSIG(os.waitpid(child, 0)[1]) == signal.SIGTRAP)
os.kill(child, signal.SIGKILL)
)"),
            "True\n");
}

}  // namespace
}  // namespace sandfork::test
