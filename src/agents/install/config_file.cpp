// Reads and checks the user's settings.json for claude-code and config.toml for codex.
#include <algorithm>

#include "agents/install/extensions.hpp"
#include "base/errors.hpp"
#include "base/hash/sha256.hpp"
#include "base/sys/files.hpp"
#include "base/text/strings.hpp"
#include "environments/settings_file.hpp"

namespace sandfork::agents {
namespace {

constexpr std::size_t kMaxConfigSize = std::size_t{1} << 20U;
constexpr const char* kReserved = "this key is reserved: the experiment and its [agent] set it";

ConfigFile read_within(const fs::path& project, const fs::path& path) {
  const auto refuse = [&](const std::string& problem) {
    fail_input(quote(path.native()) + " " + problem);
  };
  if (path.is_absolute() || path.native().starts_with('~') || std::ranges::count(path, "..") != 0)
    refuse("must be a plain path from the project's root: not absolute, and without '..' or '~'");
  std::error_code missing;
  const fs::path root = fs::canonical(project.empty() ? "." : project, missing);
  const fs::path real = fs::canonical(root / path, missing);
  if (missing)
    refuse("cannot be read from the project's root, " + quote(root.native()) + ": " +
           missing.message());
  if (!is_within(real, root)) refuse("leads out of the project through a symlink");
  const fs::path within = real.lexically_relative(root);
  try {
    const Fd file = open_regular(open_dir(AT_FDCWD, root).get(), within, RESOLVE_NO_SYMLINKS);
    return {path.lexically_normal(), read_all(file.get(), kMaxConfigSize, path.native())};
  } catch (const Error& error) {
    fail_input(error.what());
  }
}

/// The file may describe a provider of its own, but not where that is or how to sign in to it.
void check_provider(const environments::Setting& top) {
  const environments::Setting providers = top["model_providers"];
  for (const std::string& id : providers.keys()) {
    for (const char* key : {"base_url", "env_key", "experimental_bearer_token", "auth", "aws"}) {
      if (providers[id][key]) providers[id][key].refuse(kReserved);
    }
  }
  const std::string chosen = top["model_provider"].text_or_empty();
  if (!chosen.empty() && chosen != "openai" &&
      !(is_alphanumeric(chosen, "_-") && providers[chosen]))
    top["model_provider"].refuse(
        "it must name a table of `model_providers` in this file, by letters, digits, `_` and `-`");
}

}  // namespace

ConfigFile ConfigFile::read_claude_settings(const fs::path& project, const fs::path& path) {
  if (path.empty()) return {};
  ConfigFile file = read_within(project, path);
  file.values = Json::parse(file.bytes);
  if (!file.values.is_object()) {
    const std::string problem = Json::problem_in(file.bytes);
    fail_input(printable(file.path) + " is not a JSON object" +
               (problem.empty() ? "" : ": " + problem));
  }
  for (const auto& [key, value] : file.values.members()) {
    if (key == "model" || key == "env")
      fail_input(printable(file.path) + ": " + key + ": " + kReserved);
  }
  return file;
}

ConfigFile ConfigFile::read_codex_config(const fs::path& project, const fs::path& path) {
  if (path.empty()) return {};
  ConfigFile file = read_within(project, path);
  const auto top = environments::Setting::parse(file.bytes, file.path);
  for (const char* key :
       {"model", "model_reasoning_effort", "openai_base_url", "mcp_servers", "otel"}) {
    if (top[key]) top[key].refuse(kReserved);
  }
  check_provider(top);
  if (top["mcp_server"])
    top["mcp_server"].refuse("codex would ignore this; use `mcp_servers` of the [agent]");
  file.values = Json::parse(top.json());
  return file;
}

Json ConfigFile::describe(const std::string& agent) const {
  if (!*this) return {};
  return Json::object({{"agent", agent}, {"path", path}, {"sha256", digits_of(digest_of(bytes))}});
}

}  // namespace sandfork::agents
