#include "apps/cli/project.hpp"

#include <unistd.h>

#include <array>

#include "apps/cli/providers.hpp"
#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "base/text/strings.hpp"
#include "environments/project_identity.hpp"

namespace sandfork::cli {
namespace {

constexpr std::array<std::pair<const char*, const char*>, 3> kStarterFiles{{
    {"sandfork.toml", R"([environment]
# Any OCI image, such as "node:24-slim". If sandbox/Dockerfile exists, it is used instead.
image = "default"
env = { GREETING = "Hello" }

# Run once, with the network open. Each step is cached, so an edit reruns from that step.
prepare = [
  "git init -q && git add . && git -c user.name=sandfork -c user.email= commit -qm Start",
  # "pip install pytest",
]

# What sessions can reach. Default: the internet.
# allow = ["pypi.org", "files.pythonhosted.org"]
# secrets = ["ANTHROPIC_API_KEY@https://api.anthropic.com"]
)"},
    {"sandbox/workspace/hello.py", R"(import os

print(os.environ["GREETING"], "from", os.getcwd())
)"},
    {"sandbox/skills/greeting/SKILL.md", R"(---
name: greeting
description: Use when asked to greet someone.
---

Run `python3 hello.py`, and pass on what it prints.
)"},
}};

std::filesystem::path find_project() {
  const std::size_t depth = split(std::filesystem::current_path().native(), '/').size();
  std::filesystem::path folder = ".";
  for (std::size_t level = 0; level < depth; ++level, folder /= "..") {
    const auto file = stat_at(AT_FDCWD, folder / "sandfork.toml");
    if (!file) continue;
    if (level == 0 || file->st_uid == ::geteuid()) return folder;
    break;
  }
  return ".";
}

}  // namespace

EnvironmentOptions current_project() { return read_project(find_project(), provider_named); }

EnvironmentOptions environment_for_sessions() {
  EnvironmentOptions options = current_project();
  if (!environments::is_project(options.project)) options.project.clear();
  return options;
}

std::string current_project_id() {
  const std::filesystem::path folder = find_project();
  return environments::is_project(folder) ? environments::follow_project_id(folder) : "";
}

std::vector<std::string> write_starter_project() {
  for (const auto& [path, content] : kStarterFiles) {
    if (stat_at(AT_FDCWD, path))
      fail(ErrorCode::conflict, quote(path) + " exists already; nothing was written");
  }
  std::vector<std::string> written;
  for (const auto& [path, content] : kStarterFiles) {
    make_dirs(AT_FDCWD, split_path(path).parent);
    create_file(AT_FDCWD, path, content);
    written.emplace_back(path);
  }
  return written;
}

}  // namespace sandfork::cli
