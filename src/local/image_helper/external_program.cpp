#include "local/image_helper/external_program.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "base/text/lines.hpp"

namespace sandfork::images {
namespace {

using namespace std::chrono_literals;

/// Asks the program to stop, and kills it unless its output ends within 30 seconds.
void interrupt(const Child& tool, const Fd& its_output) {
  tool.signal_group(SIGTERM);
  const Deadline deadline = deadline_after(30s);
  std::array<char, 4096> unused{};
  while (!has_passed(deadline) && wait_for(its_output.get(), POLLIN, {.deadline = deadline})) {
    if (read_some(its_output.get(), unused, "a program's output") == 0) return;
  }
  tool.signal_group(SIGKILL);
}

}  // namespace

std::string require_tool(const std::string& name, const std::string& purpose) {
  // Debian keeps runc where an ordinary user's PATH does not look.
  for (const auto& path : {find_program(name), std::optional("/usr/sbin/" + name)}) {
    if (path && ::access(path->c_str(), X_OK) == 0) return *path;
  }
  fail(ErrorCode::unsupported, purpose + " needs " + name + "; run: sudo apt-get install " + name);
}

ToolResult run_tool(ToolRun run, const store::ProgressReporter& reporter) {
  Pipe log = make_pipe();
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO})
    run.spawn.fds.try_emplace(stream, log.write.get());
  Child child = Child::spawn(run.argv, run.spawn);
  log.write.reset();

  ToolResult result;
  Lines lines([&](const std::string& line) {
    result.last_line = line;
    run.on_line(line);
  });
  ScopeGuard on_cancel([&] { interrupt(child, log.read); });
  std::array<char, 4096> buffer{};
  for (;; run.on_tick()) {
    if (!reporter.wait(log.read.get(), deadline_after(500ms))) continue;
    const std::size_t count = read_some(log.read.get(), buffer, "a program's output");
    if (count == 0) break;
    lines.add({buffer.data(), count});
  }
  lines.finish();
  on_cancel.dismiss();
  result.status = child.wait();
  return result;
}

ToolResult run_tool_for_output(ToolRun run, const store::ProgressReporter& reporter) {
  const Fd output = own(::memfd_create("output", MFD_CLOEXEC), "make a file in memory");
  run.spawn.fds[STDOUT_FILENO] = output.get();
  ToolResult result = run_tool(std::move(run), reporter);
  result.output = read_or_empty(proc_path(output.get()));
  return result;
}

}  // namespace sandfork::images
