#include "apps/bench/data_set.hpp"

#include <sstream>

#include "base/text/strings.hpp"
#include "base/wait.hpp"

namespace sandfork::bench {
namespace {

/// A file consists of blocks of up to 1 MiB. Each block starts with the number of the latest small
/// write to it, or with 0. An empty file is one empty block.
constexpr const char* kDataSetFunctions = R"py(
import hashlib, os, sys, time
MIB = 1 << 20
per_file = max(1, -(-size // MIB))
blocks = files * per_file

def place(block):
    file, part = divmod(block, per_file)
    return f"{root}/{file // 100}/{file % 100}", part * MIB

def content(block, number=0):
    noise = hashlib.shake_128(f"{version} {block}".encode())
    rest = noise.digest(max(0, min(MIB, size - place(block)[1]) - 8))
    return number.to_bytes(8, "big") + rest if size or number else b""

def put(path, offset, data, flags=0):
    file = os.open(path, os.O_WRONLY | flags, 0o644)
    assert os.pwrite(file, data, offset) == len(data), "a write was short"
    os.close(file)

def get(block, count):
    path, offset = place(block)
    with open(path, "rb", buffering=0) as file:
        return os.pread(file.fileno(), count, offset)

def block_of(number):
    return number * 7919 % blocks  # The step is a prime, so the writes visit every block in turn.

def tick(number):
    put(*place(block_of(number)), number.to_bytes(8, "big"))

def write(first, last):
    for number in range(first, last + 1):
        tick(number)

def fill():
    for block in range(blocks):
        path, offset = place(block)
        if block % (100 * per_file) == 0:
            os.makedirs(os.path.dirname(path), exist_ok=True)
        put(path, offset, content(block), 0 if offset else os.O_CREAT | os.O_TRUNC)

def verify(least, most):
    sizes = [os.path.getsize(f"{top}/{name}") for top, _, names in os.walk("data") for name in names]
    if len(sizes) != files or size and set(sizes) != {size}:
        sys.exit(f"there are {len(sizes)} files with {sum(sizes)} bytes in all")
    last = max(int.from_bytes(get(block, 8), "big") for block in range(blocks))
    if not least <= last <= most:
        sys.exit(f"the last write is number {last}")
    numbers = {block_of(each): each for each in range(max(1, last - blocks), last + 1)}
    for block in range(blocks):
        if get(block, MIB) != content(block, numbers.get(block, 0)):
            sys.exit("%s is wrong in the block at %d" % place(block))

def timed(action):
    start = time.monotonic()
    action()
    return (time.monotonic() - start) * 1000

def copy():
    import concurrent.futures, subprocess
    cores = len(os.sched_getaffinity(0))
    folders = [f"{root}/{name}" for name in os.listdir(root)]
    def some_folders(core):
        if folders[core::cores]:
            subprocess.run(["cp", "-a", *folders[core::cores], "copy"], check=True)
    def one_range(core):
        source = os.open(place(0)[0], os.O_RDONLY)
        target = os.open("copy/file", os.O_WRONLY | os.O_CREAT)
        at, end = (blocks * each // cores * MIB for each in (core, core + 1))
        while count := os.copy_file_range(source, target, end - at, at, at):
            at += count
    os.mkdir("copy")
    with concurrent.futures.ThreadPoolExecutor(cores) as pool:
        return timed(lambda: list(pool.map(some_folders if files > 1 else one_range, range(cores))))

def work_on_files():
    prepared = [(*place(block), content(block)) for block in range(blocks)]
    def work():
        for path, offset, data in prepared:
            put(path, offset, data)
            put(path + ".new", 0, data, os.O_CREAT)
            os.rename(path + ".new", path + ".old")
            os.remove(path + ".old")
    return timed(work)

def work_on_one_file():
    file, data = os.open(place(0)[0], os.O_WRONLY), content(0)
    return timed(lambda: [os.pwrite(file, data, 0) for _ in range(10 * files)])
)py";

Command call_on(const DataSet& data, const std::string& call) {
  return {"python3", "-Bc", data.script() + call};
}

/// Calls a function that returns the milliseconds of its own work, and returns those.
double milliseconds_inside(BenchTrial& trial, const std::string& step, const Sandbox& sandbox,
                           const DataSet& data, const std::string& function) {
  const std::string output =
      trial.prepare(step, 10min, sandbox, call_on(data, "print(" + function + "())"));
  double milliseconds = 0;
  if (!(std::istringstream(output) >> milliseconds)) fail_trial("it says " + quote(output));
  return milliseconds;
}

std::string range_from(std::size_t first, std::size_t last) {
  return "(" + std::to_string(first) + ", " + std::to_string(last) + ")";
}

}  // namespace

std::string DataSet::script() const {
  return "files, size, version, root = " + std::to_string(files) + ", " + std::to_string(bytes) +
         ", " + std::to_string(version) + ", 'data/" + folder + "'" + kDataSetFunctions;
}

void DataSet::fill(BenchTrial& trial, const Sandbox& sandbox) {
  ++version;
  writes = 0;
  trial.prepare("Fill", 10min, sandbox, call_on(*this, "fill()"));
}

void DataSet::write(BenchTrial& trial, const Sandbox& sandbox, std::size_t count) {
  trial.prepare("Make small writes", 10min, sandbox,
                call_on(*this, "write" + range_from(writes + 1, writes + count)));
  writes += count;
}

double DataSet::rename(BenchTrial& trial, const Sandbox& sandbox) {
  const Command move{"mv", "data/" + folder, "data/" + folder + "-renamed"};
  folder += "-renamed";
  return trial.step("Rename the directory", 10min, [&] { trial.output_of(sandbox, move); });
}

double DataSet::copy(BenchTrial& trial, const Sandbox& sandbox) const {
  return milliseconds_inside(trial, "Make a plain copy", sandbox, *this, "copy");
}

double DataSet::work_on_files(BenchTrial& trial, const Sandbox& sandbox) {
  ++version;
  writes = 0;
  return milliseconds_inside(trial, "Work on the files", sandbox, *this, "work_on_files");
}

double DataSet::work_on_one_file(BenchTrial& trial, const Sandbox& sandbox) const {
  return milliseconds_inside(trial, "Work on one file", sandbox, *this, "work_on_one_file");
}

void DataSet::verify(BenchTrial& trial, const Sandbox& sandbox, std::size_t more_writes) const {
  trial.prepare("Verify the files", 10min, sandbox,
                call_on(*this, "verify" + range_from(writes, writes + more_writes)));
}

}  // namespace sandfork::bench
