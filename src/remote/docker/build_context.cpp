#include "remote/docker/build_context.hpp"

#include <fnmatch.h>

#include "base/archive/archive_writer.hpp"
#include "base/sys/files.hpp"
#include "base/text/strings.hpp"

namespace sandfork::docker {
namespace {

std::vector<std::string> parts_of(const fs::path& path) {
  std::vector<std::string> parts(path.begin(), path.end());
  std::erase(parts, "");
  return parts;
}

/// Returns, for each n, whether the pattern matches exactly the first n parts of the path.
std::vector<bool> matches(const std::vector<std::string>& pattern,
                          const std::vector<std::string>& path) {
  std::vector<bool> reached(path.size() + 1);
  reached[0] = true;
  for (const std::string& part : pattern) {
    std::vector<bool> next(reached.size());
    for (std::size_t count = 0; count < next.size(); ++count) {
      if (part == "**") {
        next[count] = reached[count] || (count > 0 && next[count - 1]);
      } else if (count > 0 && reached[count - 1]) {
        next[count] = ::fnmatch(part.c_str(), path[count - 1].c_str(), 0) == 0;
      }
    }
    reached = std::move(next);
  }
  return reached;
}

}  // namespace

DockerIgnoreRules::DockerIgnoreRules(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  for (std::string_view line : split(text, '\n')) {
    if (line.starts_with('#') || trimmed(line).empty()) continue;
    line = trimmed(line);
    const bool is_exception = line.starts_with('!');
    const fs::path pattern = trimmed(line.substr(is_exception ? 1 : 0));
    std::vector<std::string> parts;
    for (const std::string& part : parts_of(pattern.lexically_normal().relative_path())) {
      // A pattern such as `**.log` matches at any depth.
      if (part.starts_with("**") && part != "**") parts.emplace_back("**");
      parts.push_back(part);
    }
    // A final `**` must match at least one part.
    if (!parts.empty() && parts.back() == "**") parts.back() = "*";
    if (!parts.empty()) rules_.push_back({std::move(parts), is_exception});
  }
}

bool DockerIgnoreRules::ignores(const fs::path& path) const {
  const std::vector<std::string> parts = parts_of(path);
  // As in Docker, a folder's rule applies to its contents only if it changed the folder's result.
  std::vector<bool> holds(rules_.size());
  bool is_ignored = false;
  for (std::size_t count = 1; count <= parts.size(); ++count) {
    is_ignored = false;
    for (std::size_t index = 0; index < rules_.size(); ++index) {
      const Rule& rule = rules_[index];
      if (rule.is_exception == is_ignored && matches(rule.parts, parts)[count]) holds[index] = true;
      if (holds[index]) is_ignored = !rule.is_exception;
    }
  }
  return is_ignored;
}

void write_context(int file, const fs::path& context, const std::string& dockerfile,
                   const WaitContext& wait) {
  const std::string ignore_file = ".dockerignore";
  const auto own_rules = read_file(AT_FDCWD, context / ("Dockerfile" + ignore_file));
  const DockerIgnoreRules rules(own_rules ? *own_rules : read_or_empty(context / ignore_file));
  ArchiveWriter tar(file);
  for (auto entry = fs::recursive_directory_iterator(context); entry != fs::end(entry); ++entry) {
    wait.require();
    const fs::path name = entry->path().lexically_relative(context);
    if (rules.ignores(name)) {
      if (!rules.has_exceptions()) entry.disable_recursion_pending();
    } else if (name != ignore_file && !fs::is_other(entry->symlink_status())) {
      tar.add(name, *entry);
    }
  }
  tar.add_bytes(kDockerfileName, dockerfile, 0644);
  // The daemon removes these two files from the context if `.dockerignore` names them.
  tar.add_bytes(ignore_file, ignore_file + "\n" + kDockerfileName + "\n", 0644);
  tar.finish();
}

}  // namespace sandfork::docker
