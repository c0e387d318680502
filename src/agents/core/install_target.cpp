#include "agents/core/install_target.hpp"

#include <algorithm>

#include "agents/core/host_program.hpp"
#include "base/errors.hpp"
#include "base/ids.hpp"
#include "base/json/json.hpp"
#include "base/sys/files.hpp"
#include "base/text/lines.hpp"
#include "base/text/transcript.hpp"

namespace sandfork::agents {
namespace {

/// The claimed paths, in JSON. What was at the Nth is beside it, named N.
constexpr const char* kClaims = "claims";

/// For all agents, since they share the folders of skills.
std::string set_aside(const std::string& name) { return "/opt/sandfork/.set-aside/" + name; }

}  // namespace

std::string folder_of(const std::string& agent) { return "/opt/sandfork/" + agent; }
std::string program_folder_of(const std::string& agent) { return folder_of(agent) + "/program"; }
std::string bin_folder_of(const std::string& agent) { return program_folder_of(agent) + "/bin"; }

InstallTarget::InstallTarget(const Sandbox& sandbox, std::string agent, const TaskOptions& options)
    : sandbox_(&sandbox), agent_(std::move(agent)), options_(&options) {
  // Debian can have musl beside glibc.
  const std::string facts = run("look around in the sandbox",
                                R"(printf '%s\n' "$HOME" "`uname -m`"; ldd --version 2>&1; :)");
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
           ": " + last_words(result.out + result.err));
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

void InstallTarget::withdraw() {
  const Files files = sandbox_->files();
  if (!files.exists(set_aside(kClaims))) return;
  const std::string kept = "/opt/sandfork/." + random_id("replaced");
  for (auto paths = Json::parse(files.read(set_aside(kClaims))).texts(); !paths.empty();) {
    const std::string before = set_aside(std::to_string(paths.size() - 1));
    const std::string path = std::move(paths.back());
    paths.pop_back();
    if (files.exists(path)) files.move(path, kept + path);
    // First, so that a second try never removes what the first has put back.
    files.write(set_aside(kClaims), Json(paths).dump());
    if (files.exists(before)) files.move(before, path);
  }
  if (options_->on_progress && files.exists(kept))
    options_->on_progress(
        {Progress::Kind::notice, "the extensions that this sandbox had before are now in " + kept});
}

}  // namespace sandfork::agents
