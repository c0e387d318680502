// Installs bub and its plugins, and runs its turns through bub_reporter.py.
#include <algorithm>
#include <map>

#include "agents/adapters/agent_process.hpp"
#include "agents/adapters/agent_table.hpp"
#include "agents/core/events.hpp"
#include "agents/core/turn_ending.hpp"
#include "agents/install/extensions.hpp"
#include "agents/install/packages.hpp"
#include "agents/install/repository.hpp"
#include "agents/mock_model/model_wire.hpp"
#include "api/home.hpp"
#include "base/errors.hpp"
#include "base/hash/sha256.hpp"
#include "base/ids.hpp"
#include "base/sys/files.hpp"
#include "base/sys/process.hpp"
#include "base/text/strings.hpp"
#include "environments/cache.hpp"

namespace sandfork {
namespace {

using namespace agents;

constexpr const char* kName = "bub";
constexpr const char* kVersion = "0.5.1";
constexpr const char* kUvVersion = "0.13.15";

std::string in_folder(const std::string& name) { return program_folder_of(kName) + "/" + name; }

/// Installs a static build of uv, which runs on any image.
void install_uv(const InstallTarget& target) {
  const std::string files = "https://files.pythonhosted.org/packages/";
  const fs::path wheel =
      target.machine() == "x86_64"
          ? fetch_file(target,
                       files +
                           "7c/d5/3eb6498bfbad205c966a9f3512d7d49581cb8f4f9e2e5fccb74ad2805266/"
                           "uv-0.13.15-py3-none-musllinux_1_1_x86_64.whl",
                       "cbcd4a8fac06e9877de0351aca0dc0a5960cbf4fb56a4033cdc294ffa5e63a18")
          : fetch_file(target,
                       files +
                           "eb/ef/2ebbe782b2304724c8b3db79e7913fec08700491b8b5367c8eb36055b763/"
                           "uv-0.13.15-py3-none-manylinux2014_aarch64.manylinux_2_17_aarch64."
                           "musllinux_1_1_aarch64.whl",
                       "90cdd39dec3db716a6cfcc3b90747c380c47ec5b5996f3c68df472f58ec34e77");
  unpack(target, wheel, std::string("uv-") + kUvVersion + ".data/scripts/", bin_folder_of(kName));
}

/// Returns the Python for uv to use. It prefers the image's own, then one from conda-forge, and
/// otherwise lets uv download one.
std::string provide_python(const InstallTarget& target) {
  constexpr const char* kWanted = ">=3.12";
  const bool has_one =
      target.sandbox()
          .run({bin_folder_of(kName) + "/uv", "python", "find", "--system", kWanted},
               {.cwd = "/", .stop = target.options().stop})
          .ok();
  if (has_one || target.has_musl() || !find_program("micromamba")) return kWanted;
  const std::string prefix = in_folder("python");
  const auto fetch = [&](const fs::path& path) {
    target.tell("Downloading Python from conda-forge");
    const HostRun run = run_on_host(
        {"micromamba", "create", "--yes", "--quiet", "--no-rc", "--always-copy", "--root-prefix",
         path / "mamba", "--prefix", path / "python", "--relocate-prefix", prefix,
         "--override-channels", "--channel", "conda-forge", "python=3.12"},
        {{"HOME", path}}, target.options().stop);
    if (run.status != 0)
      fail(ErrorCode::unavailable, "cannot get Python with micromamba: " + run.stderr_tail);
    fs::remove_all(path / "mamba");
  };
  target.sandbox().files().upload(
      environments::Downloads(target.sandbox().provider())
              .get("python 3.12 for " + prefix, fetch, target.options()) /
          "python",
      prefix);
  return prefix + "/bin/python3";
}

struct Requirement {
  /// The requirement as the manifest shows it and as uv receives it.
  std::string package{};
  /// The host's path of a plugin that is copied in. It is empty for one from an index.
  fs::path source{};
  std::string commit{};
  std::string digest{};
};

/// Parses `[NAME @ ]git+URL[@REF][#subdirectory=PATH]` into the repository and the path.
std::optional<std::pair<Repository, std::string>> parse_git_url(const std::string& package) {
  const std::size_t start = package.find("git+");
  if (start == std::string::npos || package.find("://", start) == std::string::npos)
    return std::nullopt;
  const std::string url = package.substr(start + 4, package.find('#') - start - 4);
  const std::size_t at = url.find('@', url.find('/', url.find("://") + 3));
  const std::string key = "subdirectory=";
  const std::size_t inner = package.find(key);
  return std::pair(
      Repository{url.substr(0, at), at == std::string::npos ? "" : url.substr(at + 1)},
      inner == std::string::npos
          ? ""
          : std::string(split(std::string_view(package).substr(inner + key.size()), '&')[0]));
}

void validate_plugin(const std::string& package, const fs::path& project) {
  if (trimmed(package).empty() || package.starts_with('-') || printable(package) != package)
    fail_input(quote(package) + " is not a Python package");
  if (package.starts_with('.') && !fs::exists(project / package))
    fail_input("the project has no Python package " + quote(package));
  if (const auto git = parse_git_url(package)) {
    validate(git->first);
  } else if (public_url(package) != package) {
    fail_input(
        "the URL of a Python plugin holds a login, which would get into the sandbox; use "
        "`prepare_secrets`");
  }
}

Requirement resolve(const std::string& package, const fs::path& project, const Provider& provider,
                    const TaskOptions& task) {
  if (const auto git = parse_git_url(package)) {
    const Checkout checkout = check_out(git->first, environments::Downloads(provider), task);
    std::error_code missing;
    const fs::path source = fs::canonical(checkout.folder / git->second, missing);
    if (missing || !is_within(source, fs::canonical(checkout.folder)))
      fail_input(quote(public_url(package)) + " has no such subdirectory");
    return {public_url(package), source, checkout.commit};
  }
  if (!package.starts_with('.')) return {package};
  const fs::path source = fs::canonical(project / package);
  return {package, source, "",
          fs::is_directory(source)
              ? environments::tree_digest(source, environments::Cache(provider), task)
              : digest_of(read_all(open_regular(AT_FDCWD, source).get(), SIZE_MAX, package))};
}

/// Installs the reporter with an entry point in its own folder, so a plain `bub` is unaffected.
void install_reporter(const std::string& source, const InstallTarget& target) {
  const Files files = target.sandbox().files();
  files.write(in_folder("reporter/bub_reporter.py"), source);
  files.write(in_folder("reporter/sandfork-1.dist-info/METADATA"),
              "Metadata-Version: 2.1\nName: sandfork\nVersion: 1\n");
  files.write(in_folder("reporter/sandfork-1.dist-info/entry_points.txt"),
              "[bub]\nsandfork = __main__:Reporter\n");
}

void install_program(const std::string& version, const std::vector<Requirement>& plugins,
                     const InstallTarget& target) {
  install_uv(target);
  std::vector<std::string> argv{bin_folder_of(kName) + "/uv",
                                "--directory=/",
                                "--no-cache",
                                "tool",
                                "install",
                                "--compile-bytecode",
                                "--python=" + provide_python(target),
                                "bub[trace]==" + version};
  for (const Requirement& plugin : plugins) {
    const std::string copy = in_folder("plugins/" + std::to_string(argv.size()) + "/" +
                                       plugin.source.filename().native());
    if (!plugin.source.empty()) target.upload(plugin.source, copy);
    argv.push_back("--with=" + (plugin.source.empty() ? plugin.package : copy));
  }
  target.tell("Installing bub " + version);
  target.run("install bub", argv,
             {{"UV_TOOL_DIR", in_folder("tools")},
              {"UV_TOOL_BIN_DIR", bin_folder_of(kName)},
              {"UV_PYTHON_INSTALL_DIR", in_folder("python")}});
}

InstallPlan make_plan(const BubOptions& options, const Provider& provider,
                      const TaskOptions& task) {
  std::vector<Requirement> plugins;
  plugins.reserve(options.python_plugins.size());
  for (const auto& [package] : options.python_plugins)
    plugins.push_back(resolve(package, options.project, provider, task));
  std::ranges::sort(plugins, {}, &Requirement::package);
  const Json described = array_of(plugins, [](const Requirement& plugin) {
    return Json::object({{"package", plugin.package},
                         {"commit", or_null(plugin.commit)},
                         {"sha256", plugin.digest.empty() ? Json() : digits_of(plugin.digest)}})
        .compact();
  });
  const std::string reporter = read_regular(helper_folder() + "/bub_reporter.py", SIZE_MAX);
  InstallPlan plan{.program = {{Json::array({options.version, kUvVersion, described}).dump(),
                                std::bind_front(install_program, options.version, plugins)},
                               {reporter, std::bind_front(install_reporter, reporter)}},
                   .is_built_online = true,
                   .manifest = {{"version", options.version}, {"python_plugins", described}}};
  plan_skills(plan, options.skills, options.project, SkillLayout::agents, provider, task);
  return plan;
}

constexpr const char* kDefaultModel = "gpt-5.5";

std::string model_of(const TurnContext& context) {
  return context.model.empty() ? kDefaultModel : context.model;
}

/// From GPT-5 on, OpenAI refuses tools with reasoning in chat completions, which bub would use.
bool needs_responses(std::string_view model) {
  constexpr std::string_view kFamily = "gpt-";
  if (!model.starts_with(kFamily)) return false;
  model.remove_prefix(kFamily.size());
  const int generation = parse_number<int>(model.substr(0, model.find_first_of(".-"))).value_or(0);
  // Azure calls GPT-3.5 `gpt-35`.
  return generation >= 5 && generation != 35;
}

Env env_for(const TurnContext& context) {
  const std::string model = model_of(context);
  // Other colons are part of a name, as in qwen3:8b.
  const bool names_a_protocol = model.starts_with("openai:") || model.starts_with("anthropic:") ||
                                model.starts_with("openrouter:");
  // The command prefix is random, or bub would run a prompt that starts with a comma.
  Env env{{"BUB_MODEL", names_a_protocol ? model : "openai:" + model},
          {"BUB_COMMAND_PREFIX", random_id("command")},
          {"OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "http/protobuf"}};
  if (!context.reasoning_effort.empty())
    env["BUB_COMPLETION_ARGS"] =
        Json::object({{"reasoning_effort", context.reasoning_effort}}).dump();
  return env;
}

void check_start(const Json& init, const std::vector<std::string>& skills) {
  require_skills(skills, init["skills"].texts());
  const auto broken = init["broken_plugins"].members();
  if (!broken.empty())
    throw FailedToStart("the plugin " + quote(broken[0].first) +
                        " did not load: " + broken[0].second.text());
}

/// Converts the frames of bub_reporter.py to events.
class BubFrames {
 public:
  explicit BubFrames(TurnContext& context) : context_(&context), prefix_(random_id("call") + "-") {}

  void add(const Json& frame) {
    if (frame["type"] == "reply") add_reply(frame);
    if (frame["type"] == "tool_result") add_result(frame);
    if (frame["type"] != "tool_call") return;
    calls_[id_of(frame)] = frame;
    if (!loads_a_skill(frame)) announce(frame);
  }

  /// Throws unless the turn is complete. bub itself treats a truncated reply as a whole one.
  void require_complete(const std::string& error) const {
    const Json reason = last_reply_["finish_reason"];
    if (reason == "content_filter")
      throw TurnEnded(Ending::refusal, "the model refused, or a content filter stopped its reply");
    if (reason == "length")
      throw TurnEnded(Ending::output, "the model's reply reached its limit on output tokens");
    if (error.empty()) return;
    if (error.find("max_steps") != std::string::npos) throw TurnEnded(Ending::gave_up, error);
    if (last_reply_.is_null()) throw FailedToStart(error);
    if (last_reply_["error"].is_null()) throw TurnEnded(Ending::crash, error);
    throw TurnEnded(ending_of_api_failure(static_cast<int>(last_reply_["status"].count()),
                                          last_reply_["error"].display()),
                    error);
  }

 private:
  static bool loads_a_skill(const Json& call) {
    return call["name"] == "skill" && call["input"]["name"].is_text();
  }
  std::string id_of(const Json& frame) const { return prefix_ + frame["id"].display(); }
  void announce(const Json& call) const {
    context_->emit(tool_call(id_of(call), call["name"].text(), call["input"]));
  }

  void add_reply(const Json& frame) {
    last_reply_ = frame;
    if (!frame["text"].text().empty()) context_->emit({Event::Type::message, frame["text"].text()});
    const Json usage = frame["usage"];
    // bub accepts any response with the status 200 as an answer.
    if (frame["text"].text().empty() && frame["calls"].count() == 0 && usage.is_null() &&
        frame["error"].is_null() && frame["finish_reason"].is_null())
      fail(ErrorCode::unavailable,
           "the model's API sent something that is no answer; check its base URL");
    context_->usage += usage_on_the_wire(usage);
    if (frame["error"].is_null()) ++context_->usage.requests;
  }

  void add_result(const Json& frame) {
    const Json call = calls_[id_of(frame)];
    const bool has_failed = !frame["error"].is_null();
    const std::string output = frame[has_failed ? "error" : "output"].display();
    if (loads_a_skill(call) && output.starts_with("Location:")) {
      context_->emit({.type = Event::Type::skill_loaded,
                      .id = id_of(call),
                      .name = lower_case(call["input"]["name"].text())});
      return;
    }
    if (loads_a_skill(call)) announce(call);
    context_->emit(tool_result(id_of(call), output, failed_if(has_failed || loads_a_skill(call))));
    note_skills_read(call["input"], output, context_->emit);
    if (call["name"] == "tape.handoff" && !has_failed) context_->emit({Event::Type::compaction});
  }

  TurnContext* context_;
  /// The prefix that makes call ids unique, since the reporter counts from 1 in each turn.
  std::string prefix_;
  std::map<std::string, Json> calls_;
  Json last_reply_;
};

TurnStatus send_to_bub(std::chrono::milliseconds background_grace, TurnContext& context,
                       const std::vector<std::string>& skills) {
  if (context.memory.empty()) context.memory = random_id("session");
  // -E and -s keep the project's Python packages out of bub's interpreter.
  const std::vector<std::string> argv{in_folder("tools/bub/bin/python"),
                                      "-E",
                                      "-s",
                                      in_folder("reporter/bub_reporter.py"),
                                      context.memory,
                                      needs_responses(model_of(context)) ? "responses" : "own"};
  AgentProcess process(context, "bub", argv, env_for(context));
  check_start(process.next(), skills);
  process.note_start();
  process.write(context.prompt);
  process.close_stdin();

  BubFrames frames(context);
  Json frame;
  while ((frame = process.next())["type"] != "end") frames.add(frame);
  // The reporter stays until the background commands have ended, and then says so.
  if (frame["background"].count() == 0 ||
      (frame["error"].is_null() && process.next_while_idle(deadline_after(background_grace)))) {
    process.finish();
  } else {
    process.kill_program();
  }
  frames.require_complete(frame["error"].text());
  return TurnStatus::completed;
}

AgentFactory read_bub(const environments::Setting& table, const std::filesystem::path& project) {
  BubOptions options{.api_base = table["api_base"].expanded_or_empty()};
  for (const environments::Setting& plugin : table["python_plugins"].list()) {
    plugin.allow_only({"package"});
    options.python_plugins.push_back({plugin.required("package").text()});
  }
  return read_coding_agent(options, bub_agent, table, project);
}

}  // namespace

Agent bub_agent(BubOptions options) {
  options.project = fs::current_path() / options.project;
  options.version = choose_version(options.version, kVersion);
  validate_skills(options.skills, options.project);
  for (const auto& [package] : options.python_plugins) validate_plugin(package, options.project);
  return make_agent(
      {.name = kName,
       .plan = std::bind_front(make_plan, options),
       // bub has no default URL, since the key may be any vendor's.
       .api = ModelApi{"BUB_API_KEY", "BUB_API_BASE", "", options.api_key, options.api_base},
       .send = std::bind_front(send_to_bub, options.background_grace),
       .post_setup = options.post_setup,
       .pre_teardown = options.pre_teardown,
       .reports_cost = ReportsCost::never});
}

AgentKind agents::bub_kind() {
  return {.name = kName,
          .read = read_bub,
          .keys = {"version", "api_key", "api_base", "skills", "python_plugins", "post_setup",
                   "pre_teardown", "background_grace"},
          .tools = {"bash", "bash.kill", "bash.output", "fs.edit", "fs.read", "fs.write",
                    "run_code", "skill", "subagent", "tape.anchors", "tape.handoff", "tape.info",
                    "tape.reset", "tape.search", "web.fetch"},
          .has_plugin_tools = true};
}

}  // namespace sandfork
