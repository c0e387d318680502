#include "support/support.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <random>
#include <sstream>
#include <thread>

#include "base/errors.hpp"
#include "base/ids.hpp"
#include "base/sys/files.hpp"
#include "base/sys/process.hpp"

namespace sandfork::test {

testing::AssertionResult fails(ErrorCode code, const std::string& text,
                               const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    const std::string message = error.what();
    if (error.code() == code && message.find(text) != std::string::npos &&
        message.find('\n') == std::string::npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure()
           << "it failed with " << to_string(error.code()) << ": " << message;
  }
  return testing::AssertionFailure() << "it succeeded";
}

bool eventually(const std::function<bool()>& condition) {
  for (const Deadline deadline = deadline_after(60s); !has_passed(deadline);) {
    if (condition()) return true;
    std::this_thread::sleep_for(5ms);
  }
  return false;
}

// The folder is not under /tmp, which may be a tmpfs that cannot hold a store.
TempDir::TempDir() : path_("/var/tmp/" + random_id("sandfork-test")) {
  fs::create_directory(path_);
}

TempDir::~TempDir() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

void write_host_file(const fs::path& path, const std::string& bytes) {
  fs::create_directories(path.parent_path());
  std::ofstream(path, std::ios::binary) << bytes;
}

std::string read_host_file(const fs::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

std::string random_bytes(std::size_t size) {
  std::mt19937_64 generator(size);
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(generator());
  return bytes;
}

std::string built_program(const std::string& name) {
  return fs::read_symlink("/proc/self/exe").replace_filename(name);
}

pid_t start_child(const std::function<void()>& action) {
  const pid_t pid = check(::fork(), "fork");
  if (pid != 0) return pid;
  best_effort(action);
  ::_exit(0);
}

int in_child(const std::function<void()>& action) {
  int status = 0;
  ::waitpid(start_child(action), &status, 0);
  return status;
}

int count_from_environment(const char* variable, int otherwise) {
  const auto text = environment_variable(variable);
  return text ? std::stoi(*text) : otherwise;
}

HostResult run_on_host(const std::string& script, const std::string& input) {
  const TempDir dir;
  write_host_file(dir / "in", input);
  const Fd in = open_at(AT_FDCWD, dir / "in");
  const Fd out = open_at(AT_FDCWD, dir / "out", {O_WRONLY | O_CREAT | O_APPEND, 0600});
  const Fd err = open_at(AT_FDCWD, dir / "err", {O_WRONLY | O_CREAT | O_APPEND, 0600});
  const int status = Child::spawn({"/usr/bin/timeout", "300", "/bin/bash", "-c", script},
                                  {.fds = {{0, in.get()}, {1, out.get()}, {2, err.get()}}})
                         .wait();
  return {status, read_host_file(dir / "out"), read_host_file(dir / "err")};
}

std::string output_of(const Sandbox& sandbox, const Command& command, const RunOptions& options) {
  const RunResult result = sandbox.run(command, options);
  EXPECT_TRUE(result.ok()) << command.argv().back() << "\nexited with " << result.exit_code << ": "
                           << result.err;
  return result.out;
}

}  // namespace sandfork::test
