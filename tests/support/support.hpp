// Assertions, temporary folders and child processes for all the tests.
#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <sandfork/environment.hpp>
#include <sandfork/error.hpp>
#include <sandfork/local.hpp>

namespace sandfork::test {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using namespace std::string_literals;
using enum ErrorCode;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

/// Whether `action` throws an `Error` with this code, and a one-line message that holds `text`.
testing::AssertionResult fails(ErrorCode code, const std::string& text,
                               const std::function<void()>& action);

#define EXPECT_FAILS(code, text, ...) EXPECT_TRUE(fails(code, text, [&] { (void)(__VA_ARGS__); }))

/// Waits for background work to make `condition` true. The time limit only ends a failed test.
bool eventually(const std::function<bool()>& condition);

class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  const fs::path& path() const { return path_; }
  fs::path operator/(const fs::path& name) const { return path_ / name; }

 private:
  fs::path path_;
};

void write_host_file(const fs::path& path, const std::string& bytes);
std::string read_host_file(const fs::path& path);

/// Returns pseudo-random bytes, which depend only on the size.
std::string random_bytes(std::size_t size);

/// A program of the build, such as `sandfork`.
std::string built_program(const std::string& name);

/// Runs `action` in a forked child, whatever it throws, and returns the child's id.
pid_t start_child(const std::function<void()>& action);
/// Runs `action` in a forked child, and returns its wait status.
int in_child(const std::function<void()>& action);

/// Reads a count from a variable, with which a developer can run a random test for longer.
int count_from_environment(const char* variable, int otherwise);

struct HostResult {
  int status = 0;
  std::string out;
  std::string err;
};
HostResult run_on_host(const std::string& script, const std::string& input = "");

/// The stdout of a command that must succeed.
std::string output_of(const Sandbox& sandbox, const Command& command,
                      const RunOptions& options = {});

}  // namespace sandfork::test
