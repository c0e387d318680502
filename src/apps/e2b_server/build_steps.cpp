#include "apps/e2b_server/build_steps.hpp"

#include <unistd.h>

#include <filesystem>
#include <map>

#include "api/values/dockerfile.hpp"
#include "apps/e2b_server/accounts.hpp"
#include "apps/e2b_server/credentials.hpp"
#include "apps/e2b_server/http_error.hpp"
#include "apps/e2b_server/times.hpp"
#include "base/errors.hpp"
#include "base/hash/sha256.hpp"
#include "base/sys/atomic_write.hpp"
#include "base/sys/files.hpp"
#include "base/text/lines.hpp"
#include "base/text/strings.hpp"
#include "environments/cache.hpp"
#include "environments/template.hpp"

namespace sandfork::e2b_server {
namespace {

std::string archive_name(const std::string& hash) {
  return "archive-" + digits_of(digest_of(hash));
}

/// Updates a file's time, and returns whether the file exists.
bool mark_used(const Fd& folder, const std::string& name) {
  return check_unless(ENOENT, ::utimensat(folder.get(), name.c_str(), nullptr, 0), "touch", name);
}

using Step = BuildSpec::Step;

constexpr const char* kDefaultUser = "user";

// This script takes a user's name, and `true` to let that user use sudo.
constexpr const char* kAddUser = R"sh(
id "$1" >/dev/null 2>&1 || useradd -m -s /bin/bash "$1" || adduser -D "$1" || exit
[ "$2" != true ] || { mkdir -p /etc/sudoers.d &&
  echo "$1 ALL=(ALL) NOPASSWD: ALL" >"/etc/sudoers.d/sandfork-$(id -u "$1")"; }
)sh";

// This script takes the archive's folder, the path to copy from it, the target, owner and mode.
constexpr const char* kCopy = R"sh(set -e
trap 'rm -rf "$1"' EXIT
mkdir "$1/tree" && tar -xf "$1/archive" -C "$1/tree"
from=$1/tree/$2 to=$3
case $4 in *:*) owner=$4 ;; *) owner=$4:$(id -g "$4") ;; esac
chown -hR "$owner" "$from"
[ -z "$5" ] || [ -L "$from" ] || chmod -R "$5" "$from"
if [ -d "$from" ] && [ ! -L "$from" ]; then
  [ -d "$to" ] || { mkdir "$to" && chown "$owner" "$to"; }
  find "$from" -mindepth 1 -maxdepth 1 -exec sh -c 'cp -a "$@" "$0"' "$to" {} +
else
  cp -a "$from" "$to"
fi
)sh";

/// Returns the part of a pattern before its first component with a wildcard.
fs::path fixed_part(const std::string& pattern) {
  fs::path fixed;
  for (const fs::path& part : fs::path(pattern).lexically_normal().relative_path()) {
    if (part.native().find_first_of("*?[{") != std::string::npos) break;
    if (!part.empty()) fixed /= part;
  }
  return fixed;
}

/// The user, folder and variables that the steps so far have set.
struct BuildState {
  std::string user = kDefaultUser;
  std::string workdir{};
  Env env{};

  void apply(const Step& step) {
    if (step.type == "USER") user = step.args[0];
    if (step.type == "WORKDIR")
      workdir = ("/" / fs::path(workdir) / step.args[0]).lexically_normal();
    if (step.type != "ENV") return;
    for (std::size_t at = 0; at + 1 < step.args.size(); at += 2) {
      const auto value = with_variables(step.args[at + 1], env);
      if (!value) reject(400, quote(step.args[at]) + " has variables and is over 4096 bytes long");
      env[step.args[at]] = *value;
    }
  }
};

class StepRunner {
 public:
  StepRunner(const Sandbox& sandbox, const BuildState& state, const BuildObserver& observer)
      : sandbox_(&sandbox), state_(&state), observer_(&observer) {}

  void run(const Step& step, const BuildFiles& files) const {
    std::vector<std::string> args = step.args;
    args.resize(4);
    if (step.type == "RUN") {
      const std::string& user = args[1].empty() ? state_->user : args[1];
      execute(in_login_shell(args[0]), {.env = state_->env, .cwd = folder_of(user), .user = user});
    } else if (step.type == "USER") {
      const std::string name = args[0].substr(0, args[0].find(':'));
      if (!parse_number<int>(name)) as_root(kAddUser, {name, args[1]});
    } else if (step.type == "WORKDIR") {
      sandbox_->files().owned_by(state_->user).mkdir(state_->workdir);
    } else if (step.type == "COPY") {
      copy(files.open(step.files_hash), args);
    }
  }

 private:
  std::string folder_of(const std::string& user) const {
    const std::string& workdir = state_->workdir;
    return workdir.empty() ? Accounts(sandbox_->files()).home_of(user) : workdir;
  }

  void execute(const Command& command, RunOptions options) const {
    Lines lines(observer_->on_line);
    options.on_stdout = options.on_stderr = [&](std::string_view bytes) { lines.add(bytes); };
    options.stop = observer_->stop;
    options.max_output = 0;
    const RunResult result = sandbox_->run(command, options);
    lines.finish();
    if (result.out_of_memory)
      fail(ErrorCode::step_failed, "it was killed at the build's limit on memory");
    if (!result.ok())
      fail(ErrorCode::step_failed, "it exited with " + std::to_string(result.exit_code));
  }

  void as_root(const char* script, std::vector<std::string> words) const {
    words.insert(words.begin(), {"/bin/sh", "-c", script, "sh"});
    execute(std::move(words), {.user = "root"});
  }

  void copy(const Fd& archive, const std::vector<std::string>& args) const {
    const std::string& owner = args[2].empty() ? state_->user : args[2];
    const fs::path target = fs::path(folder_of(state_->user)) / args[1];
    const std::string temporary = "/tmp/copy-" + random_hex(16);
    sandbox_->files().owned_by(owner).mkdir(target.parent_path());
    sandbox_->files().write(temporary + "/archive", [&](std::span<char> buffer) {
      return read_some(archive.get(), buffer, "a template's files");
    });
    as_root(kCopy, {temporary, fixed_part(args[0]), target, owner, args[3]});
  }

  const Sandbox* sandbox_;
  const BuildState* state_;
  const BuildObserver* observer_;
};

BuildState initial_state(const TemplateOrigin& origin, const Provider& provider,
                         const TaskOptions& task) {
  if (origin.image)
    return {.env = provider.resolve_image(*origin.image, PullPolicy::if_not_present, task).env};
  SandboxInfo info = create_sandbox({.provider = provider,
                                     .from = origin.snapshot,
                                     .network = NetworkPolicy{},
                                     .host_ports = std::vector<HostPort>(),
                                     .secrets = std::vector<Secret>(),
                                     .stop = task.stop})
                         .info();
  // The build's sandboxes inherit the host's variables. Passing them again would store their values
  // in the build's snapshots.
  for (const auto& [name, text] : info.host_env) info.env.erase(name);
  return {info.user.empty() ? "root" : info.user, origin.startup.workdir, info.env};
}

}  // namespace

BuildFiles::BuildFiles(int state_folder)
    : folder_(make_dirs(state_folder, "files-1", {.mode = 0700})) {
  for (const std::string& name : list_dir(folder_.get())) {
    if (is_temporary_name(name) ||
        environments::is_stale(stat_at(folder_.get(), name).value_or(Stat{})))
      ::unlinkat(folder_.get(), name.c_str(), 0);
  }
}

bool BuildFiles::has(const std::string& hash) const {
  return mark_used(folder_, archive_name(hash));
}

void BuildFiles::store(const std::string& hash, const http::Pieces& archive) const {
  const std::string subject = "a template's files";
  Replacement replacement(folder_.get(), archive_name(hash));
  const Fd file =
      open_at(folder_.get(), replacement.temporary(), {O_WRONLY | O_CREAT | O_EXCL, 0600});
  for (std::string piece; !(piece = archive()).empty();) write_all(file.get(), piece, subject);
  check(::fsync(file.get()), "save", subject);
  replacement.commit();
}

Fd BuildFiles::open(const std::string& hash) const {
  if (!has(hash)) reject(400, "the files with the hash " + quote(hash) + " were not uploaded");
  return open_regular(folder_.get(), archive_name(hash));
}

std::string BuildFiles::generation(const std::string& step, bool is_forced) const {
  const std::string name = "forced-" + digits_of(digest_of(step));
  if (is_forced) replace_file(folder_.get(), name, random_hex(16));
  return mark_used(folder_, name) ? read_file(folder_.get(), name).value_or("") : "";
}

BuildSpec BuildSpec::parse(const Fields& request, const Templates& templates) {
  constexpr std::size_t kMaxSteps = 200;
  static const std::map<std::string, std::size_t> least_arguments{
      {"COPY", 2}, {"ENV", 0}, {"RUN", 1}, {"USER", 1}, {"WORKDIR", 1}};
  if (request.has("fromImageRegistry"))
    reject_unsupported("registry logins in a template; log in where the server runs");
  BuildSpec spec{.is_forced = request.flag("force").value_or(false),
                 .start_command = request.text("startCmd"),
                 .ready_command = request.text("readyCmd")};
  const std::string image = request.text("fromImage");
  if (image.empty() == request.text("fromTemplate").empty())
    reject(400, "a build needs either fromImage or fromTemplate");
  if (image.empty()) {
    spec.origin = templates.resolve(request.text("fromTemplate"));
  } else {
    spec.origin.image = image == "e2bdev/base" || image == "e2bdev/base:latest" ? "default" : image;
  }
  for (const Fields& given : request.objects("steps")) {
    const Step& step =
        spec.steps.emplace_back(Step{given.text("type"), given.texts("args"),
                                     given.text("filesHash"), given.flag("force") == true});
    if (!least_arguments.contains(step.type)) reject_unsupported("the step " + quote(step.type));
    if (step.args.size() < least_arguments.at(step.type))
      reject(400, "a " + step.type + " step lacks an argument");
  }
  if (spec.steps.size() > kMaxSteps) reject(400, "a template can have at most 200 steps");
  return spec;
}

TemplateVersion build(const BuildSpec& spec, const EnvironmentOptions& project,
                      const BuildFiles& files, const BuildObserver& observer) {
  const Provider& provider = project.provider;
  const TaskOptions task{observer.stop,
                         [&](const Progress& progress) { observer.on_line(progress.text); }};
  const TemplateOrigin& origin = spec.origin;
  observer.on_step("base");
  BuildState state = initial_state(origin, provider, task);

  const NetworkPolicy network = restricted(
      {NetworkMode::allow_all}, combined(project.prepare_network, origin.project_network));
  environments::TemplateExtension extension{
      .from = origin.snapshot, .cwd = "/", .user = "root", .limits = spec.limits};
  // A cached step passes its limits on to a build that does not replace them.
  const std::string kinds_of_limits =
      std::string(spec.limits.cpus ? " cpus" : "") + (spec.limits.memory ? " memory" : "");
  std::string chain = origin.image.value_or(origin.template_id);
  const auto add = [&](const std::string& label, const Step& step) {
    state.apply(step);
    const std::string key = Json::array({step.type, step.args, step.files_hash}).dump();
    chain = Sha256().add_field(chain).add_field(key).finish();
    const bool is_forced = step.is_forced || (spec.is_forced && extension.stages.empty());
    extension.stages.push_back({key + files.generation(chain, is_forced) + kinds_of_limits,
                                [&observer, &files, label, step, state](const Sandbox& sandbox) {
                                  const std::string title =
                                      step.type + (step.args.empty() ? "" : " " + step.args[0]);
                                  observer.on_step(label);
                                  observer.on_line("[" + label + "] " + title);
                                  trying_to("do " + quote(title), [&] {
                                    StepRunner(sandbox, state, observer).run(step, files);
                                  });
                                }});
  };
  // As at E2B, any image gets the default user.
  add("base", origin.image ? Step{"USER", {kDefaultUser, "true"}} : Step{"ENV"});
  for (std::size_t index = 0; index < spec.steps.size(); ++index)
    add(std::to_string(index + 1), spec.steps[index]);
  const Snapshot prepared = environments::prepare_template(
      {.provider = provider, .image = origin.image, .prepare_network = network}, task, extension);

  observer.on_step("finalize");
  TemplateVersion version{.startup = origin.startup,
                          .created = now(),
                          .limits = spec.limits,
                          .project_network = origin.project_network};
  version.startup.workdir = state.workdir;
  if (!spec.start_command.empty()) version.startup.command = spec.start_command;
  if (!spec.ready_command.empty()) version.startup.ready = spec.ready_command;
  const Sandbox last = create_sandbox({.provider = provider,
                                       .from = prepared,
                                       .cwd = state.workdir.empty() ? "/" : state.workdir,
                                       .env = state.env,
                                       .user = state.user,
                                       .network = network,
                                       .limits = spec.limits,
                                       .stop = observer.stop});
  // The version gets a snapshot of its own, because `gc` may remove the cache's.
  version.snapshot = last.snapshot({.sync = true}).id;
  ScopeGuard unless_it_starts([&] { provider.delete_snapshot(version.snapshot); });
  if (version.startup.takes_time()) observer.on_line("Trying the start command");
  version.startup.run(last, observer.stop);
  unless_it_starts.dismiss();
  return version;
}

}  // namespace sandfork::e2b_server
