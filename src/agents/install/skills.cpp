// Finds skills in the project and in git repositories, and installs them for an agent.
#include <algorithm>
#include <set>

#include "agents/core/front_matter.hpp"
#include "agents/install/extensions.hpp"
#include "agents/install/repository.hpp"
#include "base/errors.hpp"
#include "base/hash/sha256.hpp"
#include "base/sys/files.hpp"
#include "base/text/strings.hpp"
#include "environments/cache.hpp"

namespace sandfork::agents {
namespace {

constexpr const char* kFile = "SKILL.md";
constexpr std::size_t kMaxSkillSize = std::size_t{1} << 20U;

struct FoundSkill {
  SkillText skill{};
  /// The skill's folder. It is empty for a skill that is a single file.
  fs::path folder{};
  /// A local skill's path from the project, and the digest of its content.
  fs::path path{};
  std::string digest{};
  bool is_the_projects = false;
};

/// Refuses a symlink that leaves the folder, since only the folder is copied.
void require_self_contained(const fs::path& folder) {
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    if (!entry.is_symlink() || entry.path() == folder / kFile) continue;
    const fs::path target = fs::read_symlink(entry);
    if (target.is_absolute() || !is_within(entry.path().parent_path() / target, folder))
      fail_input("its symlink " + quote(entry.path().lexically_relative(folder).native()) +
                 " leads out of its folder; put a copy there");
  }
}

FoundSkill read_local(const fs::path& project, const fs::path& given) {
  try {
    std::error_code missing;
    const fs::path path = fs::canonical(project / given, missing);
    if (given.empty() || missing) fail_input("there is no such file or folder in the project");
    FoundSkill found{.path = given.lexically_normal()};
    if (fs::is_directory(path)) found.folder = path;
    // Naming a SKILL.md selects its whole folder.
    if (path.filename() == kFile) found.folder = path.parent_path();
    if (!found.folder.empty() && is_within(fs::canonical(project / "."), found.folder))
      fail_input(
          "it would bring the whole project along, hidden tests included; give it a folder of its "
          "own");
    if (!found.folder.empty()) require_self_contained(found.folder);
    const fs::path file = found.folder.empty() ? path : found.folder / kFile;
    if (!fs::exists(file)) fail_input("that folder has no SKILL.md");
    if (lower_case(file.extension().native()) != ".md")
      fail_input("a skill is a folder with a SKILL.md, or a .md file");
    const std::string text = read_regular(file, kMaxSkillSize);
    found.skill =
        complete_skill(text, found.folder.empty() ? given.stem() : found.folder.filename());
    found.digest = digest_of(text);
    return found;
  } catch (const Error& error) {
    fail_input("cannot use the skill " + quote(given.native()) + ": " + error.what());
  }
}

std::vector<FoundSkill> read_all_local(const std::vector<Skill>& skills, const fs::path& project) {
  std::vector<FoundSkill> found;
  for (const Skill& skill : skills) {
    if (const auto* local = std::get_if<LocalSkill>(&skill))
      found.push_back(read_local(project, local->path));
  }
  const fs::path shared = "sandbox/skills";
  std::error_code missing;
  for (const fs::path& entry : std::set<fs::path>(fs::directory_iterator(project / shared, missing),
                                                  fs::directory_iterator())) {
    const std::string name = lower_case(entry.filename().native());
    if (name.starts_with('.') || name == "readme.md" ||
        !(fs::is_directory(entry) || name.ends_with(".md")))
      continue;
    found.emplace_back(read_local(project, shared / entry.filename())).is_the_projects = true;
  }
  return found;
}

/// Reads a repository's skills, shallowest first. It is untrusted, so no symlink may leave it.
std::vector<FoundSkill> read_from(const fs::path& checkout, const RepoSkills& wanted) {
  std::set<std::pair<int, fs::path>> files;
  for (auto entry = fs::recursive_directory_iterator(checkout); entry != fs::end(entry); ++entry) {
    if (entry->path().filename() == kFile) files.emplace(entry.depth(), entry->path());
  }
  const Fd root = open_dir(AT_FDCWD, checkout);
  std::vector<FoundSkill> found;
  std::set<std::string> names;
  std::vector<std::string> left = wanted.skills;
  for (const auto& [depth, file] : files) {
    const std::string folder_name = depth == 0 ? fs::path(split_path(wanted.source).leaf).stem()
                                               : file.parent_path().filename();
    const auto is_wanted_as = [&](const std::string& name) {
      return std::erase_if(left, [&](const std::string& each) {
               return skill_name_from(each) == skill_name_from(name);
             }) != 0;
    };
    const std::string path = file.lexically_relative(checkout);
    try {
      const SkillText skill = complete_skill(
          read_all(open_regular(root.get(), path, RESOLVE_BENEATH).get(), kMaxSkillSize, path),
          folder_name);
      if (names.insert(skill.name).second &&
          (wanted.skills.empty() || is_wanted_as(skill.name) || is_wanted_as(folder_name)))
        found.push_back({skill, file.parent_path()});
    } catch (const Error& error) {
      if (wanted.skills.empty() || is_wanted_as(folder_name))
        fail_input(quote(path) + ": " + error.what());
    }
  }
  for (const FoundSkill& each : found) require_self_contained(each.folder);
  const std::string all = join(std::vector(names.begin(), names.end()), ", ");
  if (names.empty()) fail_input("it has no SKILL.md");
  if (!left.empty()) fail_input("it has no skill " + quote(left[0]) + ", only " + all);
  if (wanted.skills.empty() && found.size() > 1)
    fail_input("it has several, so choose with `skills` among " + all);
  return found;
}

void require_distinct(const std::vector<FoundSkill>& all) {
  std::set<std::string> names;
  for (const FoundSkill& found : all) {
    if (!names.insert(found.skill.name).second)
      fail_input("two skills are named " + quote(found.skill.name) +
                 ", and one would hide the other; rename one");
  }
}

void install(InstallTarget& target, const FoundSkill& found, SkillLayout layout) {
  const std::string below = layout == SkillLayout::claude ? "/.claude/skills/" : "/.agents/skills/";
  const std::string parent =
      (found.is_the_projects ? target.home() : target.sandbox().cwd()) + below;
  const std::string folder = parent + found.skill.name;
  // The environment has already copied the original file there, so set it aside.
  if (found.is_the_projects && layout == SkillLayout::agents)
    target.claim(parent + found.path.filename().native());
  found.folder.empty() ? target.claim(folder) : target.put_folder(folder, found.folder);
  target.sandbox().files().remove(folder + "/" + kFile);
  target.sandbox().files().write(folder + "/" + kFile, found.skill.text);
  if (found.is_the_projects) return;
  target.run(
      "add a skill to .git/info/exclude",
      {"/bin/sh", "-c",
       R"([ ! -d .git ] || { mkdir -p .git/info && printf '\n%s\n' "$0" >> .git/info/exclude; })",
       below + found.skill.name + "/"});
}

void add_instruction(const InstallTarget& target) {
  const Files files = target.sandbox().files();
  // codex ignores AGENTS.md if AGENTS.override.md exists.
  const std::string name = files.exists("AGENTS.override.md") ? "AGENTS.override.md" : "AGENTS.md";
  target.run(
      "add a line to " + name,
      {"/bin/sh", "-c",
       R"(case $(cat "$0" 2>/dev/null) in *"$1"*) ;; *) printf '\n%s\n' "$1" >> "$0" ;; esac)",
       name, kSkillInstruction});
}

}  // namespace

void validate_skill(const Skill& skill, const fs::path& project) {
  if (const auto* remote = std::get_if<RepoSkills>(&skill)) {
    validate({remote->source, remote->ref});
  } else {
    read_local(project, std::get<LocalSkill>(skill).path);
  }
}

void validate_skills(const std::vector<Skill>& skills, const fs::path& project) {
  for (const Skill& skill : skills) {
    if (std::holds_alternative<RepoSkills>(skill)) validate_skill(skill, project);
  }
  require_distinct(read_all_local(skills, project));
}

void plan_skills(InstallPlan& plan, const std::vector<Skill>& skills, const fs::path& project,
                 SkillLayout layout, const Provider& provider, const TaskOptions& options) {
  std::vector<FoundSkill> all = read_all_local(skills, project);
  std::vector<Json> described;
  for (FoundSkill& found : all) {
    if (!found.folder.empty())
      found.digest =
          environments::tree_digest(found.folder, environments::Cache(provider), options);
    described.push_back(Json::object({{"kind", "local"},
                                      {"name", found.skill.name},
                                      {"path", found.path.native()},
                                      {"sha256", digits_of(found.digest)}}));
  }
  for (const Skill& skill : skills) {
    const auto* remote = std::get_if<RepoSkills>(&skill);
    if (remote == nullptr) continue;
    const Checkout checkout = check_out({remote->source, remote->ref, {}, project},
                                        environments::Downloads(provider), options);
    const std::string source = public_url(remote->source);
    std::vector<std::string> names;
    for (FoundSkill& found : trying_to("take skills from " + quote(source),
                                       [&] { return read_from(checkout.folder, *remote); })) {
      found.digest = checkout.commit + found.folder.lexically_relative(checkout.folder).native();
      names.push_back(all.emplace_back(std::move(found)).skill.name);
    }
    described.push_back(Json::object({{"kind", "repo"},
                                      {"source", source},
                                      {"ref", or_null(remote->ref)},
                                      {"commit", checkout.commit},
                                      {"skills", names}})
                            .compact());
  }
  require_distinct(all);

  plan.manifest.emplace_back("skills", described);
  for (const FoundSkill& found : all) {
    const Json key = Json::array({"skill", found.digest, found.skill.text, found.is_the_projects});
    plan.extensions.push_back({key.dump(), [found, layout, provider](InstallTarget& target) {
                                 install(target, found, layout);
                                 if (!found.path.empty() && !found.folder.empty())
                                   environments::require_same_tree(found.folder, found.digest,
                                                                   provider);
                               }});
    if (layout == SkillLayout::agents || !found.skill.is_hidden)
      plan.skills.push_back(found.skill.name);
  }
  if (layout == SkillLayout::agents && !all.empty())
    plan.extensions.push_back({kSkillInstruction, add_instruction});
}

void require_skills(const std::vector<std::string>& wanted, const std::vector<std::string>& listed,
                    const std::string& why) {
  for (const std::string& name : wanted) {
    if (std::ranges::count(listed, name) == 0)
      fail_input("the agent dropped the skill " + quote(name) + ": " +
                 (why.empty() ? "check the front matter of its SKILL.md" : printable(why)));
  }
}

}  // namespace sandfork::agents
