#include "agents/core/install_target.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "agents/core/program_output.hpp"
#include "base/errors.hpp"
#include "base/ids.hpp"
#include "base/json/json.hpp"
#include "base/sys/files.hpp"
#include "base/sys/process.hpp"
#include "base/text/lines.hpp"
#include "base/text/step_output.hpp"

namespace sandfork::agents {
namespace {

/// The file that lists the claimed paths in JSON. What was at the Nth path is beside it, named N.
constexpr const char* kClaims = "claims";

/// All agents share one folder for what is set aside, because they share the folders of skills.
std::string set_aside(const std::string& name) { return "/opt/sandfork/.set-aside/" + name; }

std::vector<std::string> our_variables_with(const Env& env) {
  // A git hook sets these variables, which would send git to the user's own repository.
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

std::string folder_of(const std::string& agent) { return "/opt/sandfork/" + agent; }
std::string program_folder_of(const std::string& agent) { return folder_of(agent) + "/program"; }
std::string bin_folder_of(const std::string& agent) { return program_folder_of(agent) + "/bin"; }

InstallTarget::InstallTarget(const Sandbox& sandbox, std::string agent, const TaskOptions& options)
    : sandbox_(&sandbox), agent_(std::move(agent)), options_(&options) {
  // `ldd` tells which C library is in use. Looking for musl would not: Debian can have both.
  const std::string facts =
      run("inspect the sandbox", R"(printf '%s\n' "$HOME" "`uname -m`"; ldd --version 2>&1; :)");
  auto lines = split(facts, '\n');
  lines.resize(std::max<std::size_t>(lines.size(), 3));
  home_ = lines[0];
  machine_ = lines[1];
  has_musl_ = lines[2].starts_with("musl");
}

const std::string& InstallTarget::machine() const {
  if (machine_ != "x86_64" && machine_ != "aarch64")
    fail(ErrorCode::unsupported, agent_ + " has no program for " + quote(machine_));
  return machine_;
}

void InstallTarget::tell(const std::string& text) const {
  if (options_->on_progress) options_->on_progress({.text = printable(text)});
}

std::string InstallTarget::run(const std::string& what, const Command& command,
                               const Env& env) const {
  Transcript transcript([&](const std::string& line) { tell(agent_ + ": " + line); });
  Lines lines([&](const std::string& line) { transcript.add_line(line); });
  const RunResult result =
      sandbox_->run(command, {.env = env,
                              .timeout = std::chrono::minutes(30),
                              .stop = options_->stop,
                              .on_stderr = [&](std::string_view bytes) { lines.add(bytes); }});
  if (result.ok()) return result.out;
  fail(ErrorCode::step_failed,
       "cannot " + what + ": it " +
           (result.timed_out ? "took over 30 minutes"
                             : "exited with " + std::to_string(result.exit_code)) +
           ": " + output_tail(result.out + result.err));
}

void InstallTarget::claim(const std::string& path) {
  const Files files = sandbox_->files();
  if (std::ranges::count(claimed_, path) != 0) {
    files.remove(path, {.recursive = true});
    return;
  }
  if (files.exists(path)) files.move(path, set_aside(std::to_string(claimed_.size())));
  claimed_.push_back(path);
  files.write(set_aside(kClaims), Json(claimed_).dump());
}

void InstallTarget::put_file(const std::string& path, const std::string& content) {
  claim(path);
  sandbox_->files().write(path, content);
}

void InstallTarget::put_folder(const std::string& path, const std::filesystem::path& from) {
  claim(path);
  upload(from, path);
}

void InstallTarget::upload(const std::filesystem::path& from, const std::string& to) const {
  if (!stat_at(AT_FDCWD, from / ".git")) {
    sandbox_->files().upload(from, to);
    return;
  }
  for (const std::filesystem::path& entry : std::filesystem::directory_iterator(from)) {
    if (entry.filename() != ".git") sandbox_->files().upload(entry, to / entry.filename());
  }
}

void InstallTarget::undo_claims() {
  const Files files = sandbox_->files();
  if (!files.exists(set_aside(kClaims))) return;
  const std::string kept = "/opt/sandfork/." + random_id("replaced");
  for (auto paths = Json::parse(files.read(set_aside(kClaims))).texts(); !paths.empty();) {
    const std::string before = set_aside(std::to_string(paths.size() - 1));
    const std::string path = std::move(paths.back());
    paths.pop_back();
    if (files.exists(path)) files.move(path, kept + path);
    // The list is shortened first, so that a retry never removes what this run has restored.
    files.write(set_aside(kClaims), Json(paths).dump());
    if (files.exists(before)) files.move(before, path);
  }
  if (options_->on_progress && files.exists(kept))
    options_->on_progress(
        {Progress::Kind::notice, "the extensions that this sandbox had before are now in " + kept});
}

HostRun run_on_host(std::vector<std::string> argv, const Env& env, const std::stop_token& stop) {
  const auto program = find_program(argv.at(0));
  if (!program)
    fail(ErrorCode::unsupported, argv[0] + " is not installed on this machine; install it");
  argv[0] = *program;
  Pipe out = make_pipe();
  // stderr goes to a file in memory, because a lingering ssh would keep a pipe open.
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
  run.stderr_tail = output_tail(read_all(err.get(), SIZE_MAX, argv[0]));
  return run;
}

}  // namespace sandfork::agents
