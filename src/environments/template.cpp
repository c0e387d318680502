#include "environments/template.hpp"

#include "api/capability_checks.hpp"
#include "api/values/network_values.hpp"
#include "api/values/validate.hpp"
#include "api/values/variables.hpp"
#include "base/errors.hpp"
#include "base/hash/sha256.hpp"
#include "base/json/json.hpp"
#include "base/net/certificates.hpp"
#include "base/sys/files.hpp"
#include "base/text/lines.hpp"
#include "base/text/step_output.hpp"
#include "base/text/strings.hpp"
#include "environments/base_image.hpp"
#include "environments/shell_script.hpp"
#include "environments/workspace_copier.hpp"

namespace sandfork::environments {
namespace {

/// Raising this version invalidates every template that an earlier release made.
constexpr const char* kKeyVersion = "2";

/// The project's files changed while they were being copied or built.
struct FilesChanged : std::exception {};

std::string policy_as_text(const std::optional<NetworkPolicy>& given) {
  const NetworkPolicy policy = policy_or_default(given);
  return std::string(to_string(policy.mode)) + " " + join(policy.allow, ",") + " " +
         join(policy.deny, ",");
}

/// Describes the steps' network and secrets for the cache key, since a step may carry on without a
/// download, or keep what only a secret could fetch.
std::string access_of_steps(const EnvironmentOptions& environment) {
  std::string access = policy_as_text(environment.prepare_network);
  for (const Secret& secret : environment.prepare_secrets) access += "\n" + to_string(secret);
  return access;
}

/// `update-ca-certificates` makes this link, and also gives the file to Java's own store.
constexpr const char* kInstalledLink = "/etc/ssl/certs/sandfork-host.pem";
constexpr const char* kUninstall = R"sh(set -e
PATH=$PATH:/usr/sbin:/usr/bin
update-ca-certificates --fresh
set -- -alias debian:sandfork-host.pem -keystore /etc/ssl/certs/java/cacerts -storepass changeit
if keytool -list "$@" >/dev/null 2>&1; then keytool -delete "$@"; fi)sh";

std::string without_host_certificates(std::string bundle) {
  for (std::size_t at = 0; (at = bundle.find(kHostCertificatesBegin, at)) != std::string::npos;) {
    const std::size_t end = bundle.find(kHostCertificatesEnd, at);
    bundle.erase(at, end == std::string::npos ? end : end + kHostCertificatesEnd.size() - at);
  }
  return bundle;
}

void restore_bundle(const Files& files, const std::string& path) {
  std::string bundle;
  try {
    bundle = files.read(path);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::not_found) return;
    throw;
  }
  const std::string own = without_host_certificates(bundle);
  if (own != bundle) own.empty() ? files.remove(path) : files.write(path, own);
}

/// Removes the certificates that `trust_host_ca` added, so that the template is safe for users who
/// do not ask for them.

void remove_host_certificates(const Sandbox& sandbox, const std::stop_token& stop) {
  const Files files = sandbox.files();
  for (const char* path : kCertificateBundles) restore_bundle(files, path);
  files.remove(kHostCertificatesFile);
  files.remove(kHostCertificatesSudoers);
  if (!files.exists(kInstalledLink)) return;
  const RunResult result = sandbox.run(kUninstall, {.cwd = "/", .user = "root", .stop = stop});
  if (!result.ok())
    fail(ErrorCode::step_failed, "cannot take the host's certificates out of the template: " +
                                     printable(trimmed(result.err)));
}

/// Computes the chain of cache keys, and builds the snapshots that are missing from it.
class TemplateBuilder {
 public:
  TemplateBuilder(const EnvironmentOptions& environment, const TemplateExtension& extension,
                  const Cache& cache, const TaskOptions& options)
      : environment_(&environment),
        extension_(&extension),
        provider_(environment.provider),
        cache_(&cache),
        options_(&options),
        env_(with_host_values(environment.env, environment.host_env)),
        base_(extension.from ? TemplateBase{digest_of(extension.from->id_or_name)}
                             : find_base(environment, extension.ignores_dockerfile,
                                         environment.pull_policy, cache, options)) {
    keys_.push_back(with_settings(base_.key));
    for (const Stage& stage : extension.early_stages) add_key("stage", stage.key, stage.nonce);
    for (const PrepareStep& step : environment.prepare)
      add_key(step.callback() ? "callback" : "command", step.text(), step.nonce());
    for (const Stage& stage : extension.stages) add_key("stage", stage.key, stage.nonce);
    keys_.push_back(
        Sha256().add_field(keys_.back()).add_field(policy_as_text(environment.network)).finish());
  }

  Sandbox run_afresh(CreateOptions options) const {
    const NetworkPolicy last = policy_or_default(options.network);
    const bool changes_policy = last != policy_or_default(environment_->prepare_network);
    require_supported(provider_, last);
    if (changes_policy)
      require_capability(provider_, Capability::network_change,
                         "one network while preparing and another after");
    if (!environment_->prepare_secrets.empty())
      require_capability(provider_, Capability::snapshot, "secrets that are only for preparing");
    Sandbox sandbox = create_from_base(std::move(options));
    ScopeGuard unless_whole([&] { sandbox.destroy(); });
    copy_files(sandbox);
    for (std::size_t index = 1; index + 1 < keys_.size(); ++index) run_at(index, sandbox);
    if (changes_policy) sandbox.network().set_policy(last);
    unless_whole.dismiss();
    return sandbox;
  }

  Snapshot run() const {
    require_capability(provider_, Capability::snapshot, "templates, which are snapshots");
    note_needs();
    if (!base_.image && environment_->image)
      tell(Progress::Kind::notice, "sandbox/Dockerfile is the base image, so the image " +
                                       quote(*environment_->image) + " is not used");
    std::optional<Snapshot> last;
    std::size_t next = keys_.size();
    while (next > 0 && !(last = find(keys_[next - 1]))) --next;
    for (; next < keys_.size(); ++next) {
      const Lock lock = cache_->lock_key(keys_[next], *options_);
      auto made_meanwhile = find(keys_[next]);
      last = made_meanwhile ? std::move(made_meanwhile) : make(next, last);
    }
    return last.value();  // NOLINT(*-unchecked-optional-access): there is always a key.
  }

 private:
  /// Adds to a key the settings that the first snapshot is made with.
  std::string with_settings(const std::string& key) const {
    Sha256 hash;
    hash.add_field(kKeyVersion).add_field(key);
    hash.add_field(extension_->cwd.value_or("")).add_field(extension_->user);
    return hash.add_field(Json::array({env_, environment_->host_env}).dump()).finish();
  }

  void add_key(std::string_view kind, std::string_view text, std::string_view nonce = "") {
    Sha256 hash;
    hash.add_field(keys_.back())
        .add_field(access_of_steps(*environment_))
        .add_field(kind)
        .add_field(text);
    if (!nonce.empty()) {
      hash.add_field(nonce);
      reusable_keys_ = std::min(reusable_keys_, keys_.size());
    }
    keys_.push_back(hash.finish());
  }

  void note_needs(const std::string& failure = "") const {
    std::vector<std::string> names = base_.images;
    for (std::size_t i = 0; i < std::min(keys_.size(), reusable_keys_); ++i)
      names.push_back(template_name(keys_[i]));
    if (!failure.empty()) names.push_back(failure);
    cache_->note_needs(environment_->project, extension_->purpose, names);
  }

  void tell(Progress::Kind kind, const std::string& text) const {
    if (options_->on_progress) options_->on_progress({kind, printable(text)});
  }

  std::optional<Snapshot> find(const std::string& key) const {
    auto snapshot = provider_.find_snapshot(template_name(key));
    if (!snapshot || snapshot->damage.empty()) return snapshot;
    provider_.delete_snapshot(*snapshot);
    return std::nullopt;
  }

  /// Creates a sandbox that inherits no policy, host port or secret from its snapshot.
  Sandbox create(CreateOptions options, const std::optional<NetworkPolicy>& network,
                 const std::vector<Secret>& secrets) const {
    options.provider = provider_;
    options.network = policy_or_default(network);
    options.host_ports.emplace();
    options.secrets = secrets;
    add_default_env(options, env_, environment_->host_env);
    options.stop = options_->stop;
    options.on_progress = options_->on_progress;
    return create_sandbox(options);
  }

  Snapshot make(std::size_t index, const std::optional<Snapshot>& before) const {
    const SnapshotOptions as{.name = template_name(keys_[index]),
                             .sync = index + 1 == keys_.size()};
    if (!before) return make_first(as);
    if (as.sync) return save(create({.from = *before}, environment_->network, {}), as);
    const Sandbox sandbox = create({.from = *before,
                                    .trust_host_ca = environment_->trust_host_ca,
                                    .limits = extension_->limits},
                                   environment_->prepare_network, environment_->prepare_secrets);
    run_at(index, sandbox);
    return save(sandbox, as);
  }

  /// Makes the snapshot of the image and the project's files.
  Snapshot make_first(const SnapshotOptions& as) const {
    if (!base_.workspace || !WorkspaceCopier::is_worth_using(*base_.workspace)) {
      const Sandbox sandbox = create_from_base({});
      copy_files(sandbox);
      return save(sandbox, as);
    }
    WorkspaceCopier copier(*environment_, with_settings(base_.image_key), *base_.workspace,
                           *cache_);
    const Sandbox sandbox = copy_workspace_with(copier);
    // The skills may lie over files of the workspace, so the next copy must start without them.
    std::optional<Snapshot> without_skills;
    if (std::filesystem::exists(host_folder("skills")))
      without_skills = save(sandbox, {.name = template_name(digest_of(sandbox.id()))});
    copy_skills(sandbox);
    const TemplateBase now = require_unchanged();
    Snapshot first = save(sandbox, as);
    // The copy may hold a file that came and went meanwhile, and that the listing lacks.
    if (now.workspace && now.workspace->signature == base_.workspace->signature)
      copier.record(without_skills.value_or(first), as.name);
    return first;
  }

  /// Returns a sandbox that has the image and the workspace.
  Sandbox copy_workspace_with(WorkspaceCopier& copier) const {
    if (const auto earlier = copier.choose_earlier_copy()) {
      Sandbox sandbox = create({.from = earlier}, environment_->prepare_network, {});
      tell(Progress::Kind::step, "Copying the changes to sandbox/workspace");
      try {
        copier.copy_changes(sandbox);
        mention_links_that_leave(host_folder("workspace"));
        return sandbox;
      } catch (const Error& error) {
        require_unchanged();  // An entry may have gone, or changed its type, since it was listed.
        if (error.code() != ErrorCode::unsupported) throw;
      }
    }
    Sandbox sandbox = create_from_base({});
    copier.start_from_image(sandbox);
    copy_workspace(sandbox);
    return sandbox;
  }

  Snapshot save(const Sandbox& sandbox, const SnapshotOptions& as) const {
    if (environment_->trust_host_ca || trusts_host_ca_everywhere())
      remove_host_certificates(sandbox, options_->stop);
    return sandbox.snapshot(as);
  }

  void run_at(std::size_t index, const Sandbox& sandbox) const {
    const std::size_t early = extension_->early_stages.size();
    const std::size_t last_step = early + environment_->prepare.size();
    if (index <= early) {
      run_stage(extension_->early_stages[index - 1], sandbox);
    } else if (index <= last_step) {
      run_step(index - early, keys_[index], sandbox);
    } else {
      run_stage(extension_->stages[index - last_step - 1], sandbox);
    }
  }

  /// Returns the base as it is now.
  TemplateBase require_unchanged() const {
    TemplateBase now = find_base(*environment_, extension_->ignores_dockerfile,
                                 PullPolicy::if_not_present, *cache_, *options_);
    if (now.key != base_.key) throw FilesChanged();
    return now;
  }

  std::filesystem::path host_folder(const char* name) const {
    return environment_->project / "sandbox" / name;
  }

  std::string build_dockerfile() const {
    return build_once(*environment_, environment_->project / "sandbox", base_, *cache_, *options_,
                      [this] { require_unchanged(); })
        .id;
  }

  void mention_links_that_leave(const std::filesystem::path& tree) const {
    namespace fs = std::filesystem;
    if (fs::is_symlink(tree) && !fs::exists(tree))
      fail(ErrorCode::not_found,
           quote(tree.native()) + " is a symlink that leads nowhere; fix or remove it");
    std::error_code missing;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(tree, missing)) {
      if (!entry.is_symlink()) continue;
      const fs::path target =
          (entry.path().parent_path() / fs::read_symlink(entry)).lexically_normal();
      if (target.native().starts_with(tree.native() + "/")) continue;
      tell(Progress::Kind::notice,
           quote(entry.path().native()) + " is copied as a symlink, and what it leads to is not");
      return;
    }
  }

  Sandbox create_from_base(CreateOptions options) const {
    options.from = extension_->from;
    if (!options.from) options.image = base_.image ? *base_.image : build_dockerfile();
    if (!options.cwd) options.cwd = extension_->cwd;
    if (options.user.empty()) options.user = extension_->user;
    return create(options, environment_->prepare_network,
                  options.secrets.value_or(std::vector<Secret>()));
  }

  void copy_files(const Sandbox& sandbox) const {
    if (environment_->project.empty()) return;
    copy_workspace(sandbox);
    copy_skills(sandbox);
    require_unchanged();
  }

  void copy_workspace(const Sandbox& sandbox) const {
    const std::filesystem::path folder = host_folder("workspace");
    if (std::filesystem::exists(folder)) {
      tell(Progress::Kind::step, "Copying sandbox/workspace");
      sandbox.files().upload(folder, sandbox.cwd());
    }
    mention_links_that_leave(folder);
  }

  void copy_skills(const Sandbox& sandbox) const {
    const std::filesystem::path folder = host_folder("skills");
    if (std::filesystem::exists(folder)) {
      const RunResult home = sandbox.run("printf %s \"$HOME\"", {.stop = options_->stop});
      if (!home.ok())
        fail(ErrorCode::step_failed,
             "cannot find the home folder for skills: " + printable(trimmed(home.err)));
      sandbox.files().upload(folder, std::filesystem::path(home.out) / ".agents/skills");
    }
    mention_links_that_leave(folder);
  }

  /// Runs a step, and returns why it failed, or nothing if it succeeded.
  std::optional<std::string> attempt(const PrepareStep& step, const Sandbox& sandbox,
                                     Transcript& transcript) const {
    if (step.callback()) {
      try {
        step.callback()(sandbox);
        return std::nullopt;
      } catch (const std::exception& error) {
        WaitContext{.stop = options_->stop}.require();
        return "threw " + quote(error.what());
      }
    }
    Lines lines([&](const std::string& line) { transcript.add_line(line); });
    const Sink add = [&](std::string_view bytes) { lines.add(bytes); };
    const RunResult result = sandbox.run(
        step.text(), {.stop = options_->stop, .on_stdout = add, .on_stderr = add, .max_output = 0});
    lines.finish();
    if (result.ok()) return std::nullopt;
    // Quote the last line for a caller that has no progress callback to see it through.
    const bool quotes_output = !options_->on_progress && !transcript.tail().empty();
    return "exited with " + std::to_string(result.exit_code) +
           (quotes_output ? " after " + quote(transcript.tail().back()) : "");
  }

  void tell_refusals(const Sandbox& sandbox) const {
    // Not every provider can say what it refused.
    succeeds([&] {
      for (const Refusal& refusal : sandbox.network().status().refused)
        tell(Progress::Kind::notice, "refused " + refusal.host + ": " + refusal.reason);
    });
  }

  void run_stage(const Stage& stage, const Sandbox& sandbox) const {
    ScopeGuard explain([&] { tell_refusals(sandbox); });
    stage.run(sandbox);
    explain.dismiss();
  }

  void run_step(std::size_t number, const std::string& key, const Sandbox& sandbox) const {
    const PrepareStep& step = environment_->prepare[number - 1];
    const std::string which =
        std::to_string(number) + " of " + std::to_string(environment_->prepare.size());
    Transcript transcript([&](const std::string& line) {
      tell(Progress::Kind::step, "Step " + which + ": " + line);
    });
    transcript.begin(step.text());
    const auto failure = attempt(step, sandbox, transcript);
    if (!failure) return;

    for (const std::string& line : transcript.tail()) tell(Progress::Kind::notice, line);
    tell_refusals(sandbox);
    std::string message =
        "step " + which + " of `prepare`, " + quote(step.text()) + ", " + *failure;
    const std::vector<std::string> lines(transcript.tail().begin(), transcript.tail().end());
    const std::string output = join(lines, "\n");
    const bool trusts_host = environment_->trust_host_ca || trusts_host_ca_everywhere();
    if (!trusts_host && lower_case(output).find("certificate") != std::string::npos)
      message +=
          "; if your network has its own certificate authority, set SANDFORK_TRUST_HOST_CA=1";
    best_effort([&] {
      if (!provider_.capabilities().supports(Capability::snapshot)) return;
      const std::string name = failure_name(key);
      note_needs(name);
      provider_.delete_snapshot(name);
      const std::string id = sandbox.snapshot({.name = name}).id;
      message += "; to look around, run: sandfork shell " + id;
    });
    throw StepFailure(message, output);
  }

  const EnvironmentOptions* environment_;
  const TemplateExtension* extension_;
  Provider provider_;
  const Cache* cache_;
  const TaskOptions* options_;
  /// The variables, with `host_env` read once so that the key covers exactly what the steps get.
  Env env_;
  TemplateBase base_;
  std::vector<std::string> keys_;
  /// How many of `keys_` another process could reuse, which are those before the first nonce.
  std::size_t reusable_keys_ = SIZE_MAX;
};

/// Calls `use` with a builder, and starts over if the project's files change meanwhile.
template <class Use>
auto with_builder(const EnvironmentOptions& environment, const TaskOptions& options,
                  const TemplateExtension& extension, const Use& use) {
  if (!environment.project.empty())
    require_unix_steps(environment, environment.project / "sandbox/workspace");
  const Cache cache(environment.provider);
  const Lock in_use = cache.begin_use(options);
  constexpr int kAttempts = 3;
  for (int attempt = 1;; ++attempt) {
    try {
      return use(TemplateBuilder(environment, extension, cache, options));
    } catch (const FilesChanged&) {
      if (attempt == kAttempts)
        fail(ErrorCode::unavailable,
             "the files in sandbox/ keep changing while they are copied; stop what edits them");
    }
  }
}

}  // namespace

void require_unix_steps(const EnvironmentOptions& environment,
                        const std::filesystem::path& folder) {
  std::vector<std::string> commands;
  for (const PrepareStep& step : environment.prepare) {
    if (!step.callback()) commands.push_back(step.text());
  }
  require_unix_scripts_for(commands, folder);
}

Snapshot prepare_template(const EnvironmentOptions& environment, const TaskOptions& options,
                          const TemplateExtension& extension) {
  return with_builder(environment, options, extension,
                      [](const TemplateBuilder& builder) { return builder.run(); });
}

Sandbox prepare_afresh(const EnvironmentOptions& environment, const TaskOptions& options,
                       const TemplateExtension& extension, const CreateOptions& create) {
  return with_builder(environment, options, extension,
                      [&](const TemplateBuilder& builder) { return builder.run_afresh(create); });
}

}  // namespace sandfork::environments
