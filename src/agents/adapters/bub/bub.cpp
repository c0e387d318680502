// Installing bub and its extensions.
#include <algorithm>

#include "agents/adapters/bub/bub_turn.hpp"
#include "agents/core/host_program.hpp"
#include "agents/install/packages.hpp"
#include "agents/install/repository.hpp"
#include "agents/install/skills.hpp"
#include "api/home.hpp"
#include "base/errors.hpp"
#include "base/hash/sha256.hpp"
#include "base/sys/files.hpp"
#include "base/sys/paths.hpp"
#include "base/sys/process.hpp"
#include "base/text/strings.hpp"
#include "environments/tree_digest.hpp"

namespace sandfork {
namespace {

using namespace agents;
namespace fs = std::filesystem;

constexpr const char* kName = "bub";
constexpr const char* kVersion = "0.5.1";
constexpr const char* kUvVersion = "0.13.15";

std::string in_folder(const std::string& name) { return program_folder_of(kName) + "/" + name; }

/// The static builds, which run on any image.
void install_uv(const InstallTarget& site) {
  const std::string files = "https://files.pythonhosted.org/packages/";
  const fs::path wheel =
      site.machine() == "x86_64"
          ? fetch_file(site,
                       files +
                           "7c/d5/3eb6498bfbad205c966a9f3512d7d49581cb8f4f9e2e5fccb74ad2805266/"
                           "uv-0.13.15-py3-none-musllinux_1_1_x86_64.whl",
                       "cbcd4a8fac06e9877de0351aca0dc0a5960cbf4fb56a4033cdc294ffa5e63a18")
          : fetch_file(site,
                       files +
                           "eb/ef/2ebbe782b2304724c8b3db79e7913fec08700491b8b5367c8eb36055b763/"
                           "uv-0.13.15-py3-none-manylinux2014_aarch64.manylinux_2_17_aarch64."
                           "musllinux_1_1_aarch64.whl",
                       "90cdd39dec3db716a6cfcc3b90747c380c47ec5b5996f3c68df472f58ec34e77");
  unpack(site, wheel, std::string("uv-") + kUvVersion + ".data/scripts/", bin_folder_of(kName));
}

/// What uv is to use: the image's own; else conda-forge's, as for the default image's Node.js; else
/// one that uv downloads.
std::string provide_python(const InstallTarget& site) {
  constexpr const char* kWanted = ">=3.12";
  const bool has_one =
      site.sandbox()
          .run({bin_folder_of(kName) + "/uv", "python", "find", "--system", kWanted},
               {.cwd = "/", .stop = site.options().stop})
          .ok();
  if (has_one || site.has_musl() || !find_program("micromamba")) return kWanted;
  const std::string prefix = in_folder("python");
  const auto fetch = [&](const fs::path& path) {
    site.tell("Downloading Python from conda-forge");
    const HostRun run = run_on_host(
        {"micromamba", "create", "--yes", "--quiet", "--no-rc", "--always-copy", "--root-prefix",
         path / "mamba", "--prefix", path / "python", "--relocate-prefix", prefix,
         "--override-channels", "--channel", "conda-forge", "python=3.12"},
        {{"HOME", path}}, site.options().stop);
    if (run.status != 0)
      fail(ErrorCode::unavailable, "cannot get Python with micromamba: " + run.complaint);
    fs::remove_all(path / "mamba");
  };
  site.sandbox().files().upload(environments::Downloads(site.sandbox().provider())
                                        .get("python 3.12 for " + prefix, fetch, site.options()) /
                                    "python",
                                prefix);
  return prefix + "/bin/python3";
}

struct Requirement {
  /// As the manifest has it, and as uv gets it.
  std::string package{};
  /// Of what is copied in from the host.
  fs::path source{};
  std::string commit{};
  std::string digest{};
};

/// `[NAME @ ]git+URL[@REF][#subdirectory=PATH]`. Returns the path too.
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
    fail(ErrorCode::invalid_input, quote(package) + " is not a Python package");
  if (package.starts_with('.') && !fs::exists(project / package))
    fail(ErrorCode::invalid_input, "the project has no Python package " + quote(package));
  if (const auto git = parse_git_url(package)) {
    validate(git->first);
  } else if (public_url(package) != package) {
    fail(ErrorCode::invalid_input,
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
      fail(ErrorCode::invalid_input, quote(public_url(package)) + " has no such subdirectory");
    return {public_url(package), source, checkout.commit};
  }
  if (!package.starts_with('.')) return {package};
  const fs::path source = fs::canonical(project / package);
  return {package, source, "",
          fs::is_directory(source)
              ? environments::tree_digest(source, environments::Cache(provider), task)
              : digest_of(read_all(open_regular(AT_FDCWD, source).get(), SIZE_MAX, package))};
}

/// An entry point that only the reporter's own folder has, so `bub` by itself is as it always is.
void install_reporter(const InstallTarget& site, const std::string& source) {
  const Files files = site.sandbox().files();
  files.write(in_folder("reporter/bub_reporter.py"), source);
  files.write(in_folder("reporter/sandfork-1.dist-info/METADATA"),
              "Metadata-Version: 2.1\nName: sandfork\nVersion: 1\n");
  files.write(in_folder("reporter/sandfork-1.dist-info/entry_points.txt"),
              "[bub]\nsandfork = __main__:Reporter\n");
}

void install_program(const InstallTarget& site, const std::string& version,
                     const std::vector<Requirement>& plugins) {
  install_uv(site);
  std::vector<std::string> argv{bin_folder_of(kName) + "/uv",
                                "--directory=/",
                                "--no-cache",
                                "tool",
                                "install",
                                "--compile-bytecode",
                                "--python=" + provide_python(site),
                                "bub[trace]==" + version};
  for (const Requirement& plugin : plugins) {
    const std::string copy = in_folder("plugins/" + std::to_string(argv.size()) + "/" +
                                       plugin.source.filename().native());
    if (!plugin.source.empty()) site.upload(plugin.source, copy);
    argv.push_back("--with=" + (plugin.source.empty() ? plugin.package : copy));
  }
  site.tell("Installing bub " + version);
  site.run("install bub", argv,
           {{"UV_TOOL_DIR", in_folder("tools")},
            {"UV_TOOL_BIN_DIR", bin_folder_of(kName)},
            {"UV_PYTHON_INSTALL_DIR", in_folder("python")}});
}

Plan make_plan(const BubOptions& options, const Provider& provider, const TaskOptions& task) {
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
  const std::string path = helper_folder() + "/bub_reporter.py";
  const std::string reporter = read_all(open_regular(AT_FDCWD, path).get(), SIZE_MAX, path);
  Plan plan{
      .program = {{Json::array({options.version, kUvVersion, described}).dump(),
                   [=, version = options.version](const InstallTarget& site) {
                     install_program(site, version, plugins);
                   }},
                  {reporter, [=](const InstallTarget& site) { install_reporter(site, reporter); }}},
      .is_built_online = true,
      .manifest = {{"version", options.version}, {"python_plugins", described}}};
  plan_skills(plan, options.skills, options.project, SkillLayout::agents, provider, task);
  return plan;
}

}  // namespace

Agent bub_agent(BubOptions options) {
  options.project = fs::current_path() / options.project;
  options.version = choose_version(options.version, kVersion);
  validate_skills(options.skills, options.project);
  for (const auto& [package] : options.python_plugins) validate_plugin(package, options.project);
  // -E and -s keep the project's Python out of bub's.
  const BubLaunch launch{
      {in_folder("tools/bub/bin/python"), "-E", "-s", in_folder("reporter/bub_reporter.py")},
      options.background_grace};
  return make_agent(
      {.name = kName,
       .plan = [=](const Provider& provider,
                   const TaskOptions& task) { return make_plan(options, provider, task); },
       // With no default URL, since the key may be any vendor's.
       .api = ModelApi{"BUB_API_KEY", "BUB_API_BASE", "", options.api_key, options.api_base},
       .send = [=](TurnContext& context,
                   const auto& skills) { return send_to_bub(context, launch, skills); },
       .post_setup = options.post_setup,
       .pre_teardown = options.pre_teardown});
}

}  // namespace sandfork
