#include "agents/core/host_program.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "base/sys/process.hpp"
#include "base/text/lines.hpp"

namespace sandfork::agents {
namespace {

std::vector<std::string> our_variables_with(const Env& env) {
  // Set in a git hook, these would lead git to the user's own repository.
  const Env dropped{
      {"GIT_DIR", ""}, {"GIT_WORK_TREE", ""}, {"GIT_INDEX_FILE", ""}, {"GIT_OBJECT_DIRECTORY", ""}};
  std::vector<std::string> all;
  for (char* const* each = environ; *each != nullptr; ++each) {
    const std::string name(split(*each, '=')[0]);
    if (!env.contains(name) && !dropped.contains(name)) all.emplace_back(*each);
  }
  for (const auto& [name, value] : env) all.push_back(std::string(name).append("=").append(value));
  return all;
}

}  // namespace

HostRun run_on_host(std::vector<std::string> argv, const Env& env, const std::stop_token& stop) {
  const auto program = find_program(argv.at(0));
  if (!program) fail(ErrorCode::unsupported, argv[0] + " is not installed on this machine");
  argv[0] = *program;
  Pipe out = make_pipe();
  // Not a pipe, which a lingering ssh would keep open.
  const Fd err = own(::memfd_create("stderr", MFD_CLOEXEC), "make a file in memory");
  Child child =
      Child::spawn(argv, {.fds = {{STDOUT_FILENO, out.write.get()}, {STDERR_FILENO, err.get()}},
                          .env = our_variables_with(env)});
  out.write.reset();
  ScopeGuard end_early([&] {
    child.signal_group(SIGTERM);  // So that git removes its locks.
    child.wait();
  });
  HostRun run;
  std::array<char, 4096> buffer{};
  while (wait_for(out.read.get(), POLLIN, {.stop = stop})) {
    const std::size_t count = read_some(out.read.get(), buffer, argv[0]);
    if (count == 0) break;
    run.out.append(buffer.data(), count);
  }
  end_early.dismiss();
  run.status = child.wait();
  check(::lseek(err.get(), 0, SEEK_SET), "read the output of", argv[0]);
  run.complaint = last_words(read_all(err.get(), SIZE_MAX, argv[0]));
  return run;
}

std::string last_words(std::string_view output) {
  constexpr std::size_t kMostLines = 5;
  constexpr std::size_t kMostBytes = 800;
  std::vector<std::string> tail;
  Lines lines([&](const std::string& line) {
    if (tail.size() == kMostLines) tail.erase(tail.begin());
    tail.emplace_back(trimmed(line));
  });
  const std::size_t start = output.size() - std::min(output.size(), kMostBytes);
  // `Mask` needs this mark to find the rest of a value that was cut in two.
  if (start > 0 && output[start - 1] != '\n' && output[start] != '\n') lines.add("...");
  lines.add(output.substr(start));
  lines.finish();
  return printable(join(tail, " "));
}

}  // namespace sandfork::agents
