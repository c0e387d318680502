#include "apps/e2b_server/recipe.hpp"

#include <unistd.h>

#include <filesystem>
#include <map>

#include "api/values/dockerfile.hpp"
#include "apps/e2b_server/accounts.hpp"
#include "apps/e2b_server/keys.hpp"
#include "apps/e2b_server/rejection.hpp"
#include "apps/e2b_server/times.hpp"
#include "base/errors.hpp"
#include "base/hash/sha256.hpp"
#include "base/text/lines.hpp"
#include "base/text/strings.hpp"
#include "environments/template.hpp"

namespace sandfork::e2b_server {
namespace {

namespace fs = std::filesystem;
using Step = Recipe::Step;

constexpr const char* kDefaultUser = "user";

// NAME, and `true` to let it use sudo.
constexpr const char* kAddUser = R"sh(
id "$1" >/dev/null 2>&1 || useradd -m -s /bin/bash "$1" || adduser -D "$1" || exit
[ "$2" != true ] || { mkdir -p /etc/sudoers.d &&
  echo "$1 ALL=(ALL) NOPASSWD: ALL" >"/etc/sudoers.d/sandfork-$(id -u "$1")"; }
)sh";

// The folder that has the archive, what to take from it, the target, the owner and the mode.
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

/// The folders of a pattern that come before its first wildcard; all of it if it has none.
fs::path fixed_part(const std::string& pattern) {
  fs::path fixed;
  for (const fs::path& part : fs::path(pattern).lexically_normal().relative_path()) {
    if (part.native().find_first_of("*?[{") != std::string::npos) break;
    if (!part.empty()) fixed /= part;
  }
  return fixed;
}

/// As the steps so far have left them.
struct Settings {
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
  StepRunner(const Sandbox& sandbox, const Settings& settings, const BuildWatch& watch)
      : sandbox_(&sandbox), settings_(&settings), watch_(&watch) {}

  void run(const Step& step, const LayerFiles& files) const {
    std::vector<std::string> args = step.args;
    args.resize(4);
    if (step.type == "RUN") {
      const std::string& user = args[1].empty() ? settings_->user : args[1];
      execute(in_login_shell(args[0]),
              {.env = settings_->env, .cwd = folder_of(user), .user = user});
    } else if (step.type == "USER") {
      const std::string name = args[0].substr(0, args[0].find(':'));
      if (!parse_number<int>(name)) as_root(kAddUser, {name, args[1]});
    } else if (step.type == "WORKDIR") {
      sandbox_->files().owned_by(settings_->user).mkdir(settings_->workdir);
    } else if (step.type == "COPY") {
      copy(files.open(step.files_hash), args);
    }
  }

 private:
  std::string folder_of(const std::string& user) const {
    const std::string& workdir = settings_->workdir;
    return workdir.empty() ? Accounts(sandbox_->files()).home_of(user) : workdir;
  }

  void execute(const Command& command, RunOptions options) const {
    Lines lines(watch_->on_line);
    options.on_stdout = options.on_stderr = [&](std::string_view bytes) { lines.add(bytes); };
    options.stop = watch_->stop;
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
    const std::string& owner = args[2].empty() ? settings_->user : args[2];
    const fs::path target = fs::path(folder_of(settings_->user)) / args[1];
    const std::string scratch = "/tmp/copy-" + random_hex(16);
    sandbox_->files().owned_by(owner).mkdir(target.parent_path());
    sandbox_->files().write(scratch + "/archive", [&](std::span<char> buffer) {
      return read_some(archive.get(), buffer, "a template's files");
    });
    as_root(kCopy, {scratch, fixed_part(args[0]), target, owner, args[3]});
  }

  const Sandbox* sandbox_;
  const Settings* settings_;
  const BuildWatch* watch_;
};

Settings settings_of(const Origin& origin, const Provider& provider, const TaskOptions& task) {
  if (origin.image)
    return {.env = provider.resolve_image(*origin.image, PullPolicy::if_not_present, task).env};
  SandboxInfo info = create_sandbox({.provider = provider,
                                     .from = origin.snapshot,
                                     .network = NetworkPolicy{},
                                     .host_ports = std::vector<HostPort>(),
                                     .secrets = std::vector<Secret>(),
                                     .stop = task.stop})
                         .info();
  // The build's sandboxes inherit these. If they were given, its snapshots would keep their values.
  for (const auto& [name, text] : info.host_env) info.env.erase(name);
  return {info.user.empty() ? "root" : info.user, origin.startup.workdir, info.env};
}

}  // namespace

Recipe Recipe::parse(const Fields& request, const Templates& templates) {
  constexpr std::size_t kMaxSteps = 200;
  static const std::map<std::string, std::size_t> least_arguments{
      {"COPY", 2}, {"ENV", 0}, {"RUN", 1}, {"USER", 1}, {"WORKDIR", 1}};
  if (request.has("fromImageRegistry"))
    reject_unsupported("registry logins in a template; log in where the server runs");
  Recipe recipe{.is_forced = request.flag("force").value_or(false),
                .start_command = request.text("startCmd"),
                .ready_command = request.text("readyCmd")};
  const std::string image = request.text("fromImage");
  if (image.empty() == request.text("fromTemplate").empty())
    reject(400, "a build needs either fromImage or fromTemplate");
  if (image.empty()) {
    recipe.origin = templates.resolve(request.text("fromTemplate"));
  } else {
    recipe.origin.image =
        image == "e2bdev/base" || image == "e2bdev/base:latest" ? "default" : image;
  }
  for (const Fields& given : request.objects("steps")) {
    const Step& step =
        recipe.steps.emplace_back(Step{given.text("type"), given.texts("args"),
                                       given.text("filesHash"), given.flag("force") == true});
    if (!least_arguments.contains(step.type)) reject_unsupported("the step " + quote(step.type));
    if (step.args.size() < least_arguments.at(step.type))
      reject(400, "a " + step.type + " step lacks an argument");
  }
  if (recipe.steps.size() > kMaxSteps) reject(400, "a template can have at most 200 steps");
  return recipe;
}

Version build(const Recipe& recipe, const EnvironmentOptions& project, const LayerFiles& files,
              const BuildWatch& watch) {
  const Provider& provider = project.provider;
  const TaskOptions task{watch.stop,
                         [&](const Progress& progress) { watch.on_line(progress.text); }};
  const Origin& origin = recipe.origin;
  watch.on_step("base");
  Settings settings = settings_of(origin, provider, task);

  const NetworkPolicy network =
      narrowed({NetworkMode::allow_all}, combined(project.prepare_network, origin.project_network));
  environments::Extension extension{
      .from = origin.snapshot, .cwd = "/", .user = "root", .limits = recipe.limits};
  // A cached step passes its limits on to a build that does not replace them.
  const std::string kinds_of_limits =
      std::string(recipe.limits.cpus ? " cpus" : "") + (recipe.limits.memory ? " memory" : "");
  std::string chain = origin.image.value_or(origin.template_id);
  const auto add = [&](const std::string& label, const Step& step) {
    settings.apply(step);
    const std::string key = Json::array({step.type, step.args, step.files_hash}).dump();
    chain = Sha256().add_field(chain).add_field(key).finish();
    const bool is_forced = step.is_forced || (recipe.is_forced && extension.stages.empty());
    extension.stages.push_back({key + files.generation(chain, is_forced) + kinds_of_limits,
                                [&watch, &files, label, step, settings](const Sandbox& sandbox) {
                                  const std::string title =
                                      step.type + (step.args.empty() ? "" : " " + step.args[0]);
                                  watch.on_step(label);
                                  watch.on_line("[" + label + "] " + title);
                                  trying_to("do " + quote(title), [&] {
                                    StepRunner(sandbox, settings, watch).run(step, files);
                                  });
                                }});
  };
  // As at E2B, any image gets the default user.
  add("base", origin.image ? Step{"USER", {kDefaultUser, "true"}} : Step{"ENV"});
  for (std::size_t index = 0; index < recipe.steps.size(); ++index)
    add(std::to_string(index + 1), recipe.steps[index]);
  const Snapshot prepared = environments::prepare_template(
      {.provider = provider, .image = origin.image, .prepare_network = network}, task, extension);

  watch.on_step("finalize");
  Version version{.startup = origin.startup,
                  .created = now(),
                  .limits = recipe.limits,
                  .project_network = origin.project_network};
  version.startup.workdir = settings.workdir;
  if (!recipe.start_command.empty()) version.startup.command = recipe.start_command;
  if (!recipe.ready_command.empty()) version.startup.ready = recipe.ready_command;
  const Sandbox last = create_sandbox({.provider = provider,
                                       .from = prepared,
                                       .cwd = settings.workdir.empty() ? "/" : settings.workdir,
                                       .env = settings.env,
                                       .user = settings.user,
                                       .network = network,
                                       .limits = recipe.limits,
                                       .stop = watch.stop});
  // Of its own, since `gc` may take the cache's.
  version.snapshot = last.snapshot({.sync = true}).id;
  ScopeGuard unless_it_starts([&] { provider.delete_snapshot(version.snapshot); });
  if (version.startup.takes_time()) watch.on_line("Trying the start command");
  version.startup.run(last, watch.stop);
  unless_it_starts.dismiss();
  return version;
}

}  // namespace sandfork::e2b_server
