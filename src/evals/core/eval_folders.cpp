#include "evals/core/eval_folders.hpp"

#include <algorithm>

#include "agents/core/program_output.hpp"
#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "base/text/strings.hpp"
#include "environments/cache.hpp"
#include "environments/shell_script.hpp"

namespace sandfork::evals {
namespace {

// $0 is `keep` if added files get no commit. The other arguments are the names that were copied.
constexpr const char* kCommitFiles = R"sh(
export GIT_LITERAL_PATHSPECS=1 GIT_AUTHOR_NAME=sandfork GIT_COMMITTER_NAME=sandfork
export GIT_AUTHOR_EMAIL= GIT_COMMITTER_EMAIL=
git rev-parse --git-dir >/dev/null
head=$(git rev-parse -q --verify HEAD) || exit 0
git update-index -q --refresh || true
replaced=$(git diff --name-only HEAD -- "$@")
[ -n "$replaced" ] || [ "$0" != keep ] || exit 0
git ls-files -z --others --modified --exclude-standard -- "$@" | git update-index -z --add --remove --stdin
tree=$(git write-tree)
if [ -z "$replaced" ]; then
  [ "$tree" = "$(git rev-parse HEAD^{tree})" ] || git update-ref HEAD "$(git commit-tree -p "$head" -m Start "$tree")"
  exit
fi
commit=$(git commit-tree -m Start "$tree")
branch=$(git symbolic-ref -q HEAD || echo refs/heads/main)
git for-each-ref --format='delete %(refname)' | git update-ref --no-deref --stdin
git update-ref "$branch" "$commit"
git symbolic-ref HEAD "$branch"
rm -rf .git/logs .git/ORIG_HEAD .git/FETCH_HEAD .git/shallow .git/objects/info/commit-graph* .git/objects/pack/*.keep
git repack -qad
git prune --expire=now
)sh";

void copy_files(const fs::path& from, bool keeps_head, const Sandbox& sandbox) {
  const Files files = sandbox.files();
  // A folder that brings its own repository has the status that its author wants.
  const bool is_in_git = !fs::exists(from / ".git") && files.exists(".git");
  const bool has_git = is_in_git && sandbox.run("command -v git").ok();
  const auto replaces_a_file = [&](const fs::directory_entry& entry) {
    return !entry.is_directory() && files.exists(entry.path().lexically_relative(from));
  };
  // Without git the history cannot be rewritten, and the agent could install git to read it.
  if (is_in_git && !has_git &&
      std::ranges::any_of(fs::recursive_directory_iterator(from), replaces_a_file))
    files.remove(".git", {.recursive = true});
  files.upload(from, sandbox.cwd());
  if (!has_git || fs::is_empty(from)) return;
  std::vector<std::string> argv{"/bin/sh", "-ec", kCommitFiles, keeps_head ? "keep" : "commit"};
  for (const fs::path& entry : fs::directory_iterator(from)) argv.push_back(entry.filename());
  const RunResult result = sandbox.run(argv);
  if (!result.ok())
    fail(ErrorCode::step_failed, "cannot commit the eval's files to the workspace's repository: " +
                                     agents::output_tail(result.err));
}

}  // namespace

std::string digest_of_folder(const fs::path& folder, const Provider& provider,
                             const TaskOptions& options) {
  if (folder.empty()) return "";
  return environments::tree_digest(fs::absolute(folder), environments::Cache(provider), options);
}

environments::Stage stage_for_files(const fs::path& folder, bool keeps_head,
                                    const Provider& provider, const TaskOptions& options) {
  const std::string digest = digest_of_folder(folder, provider, options);
  return {(keeps_head ? "files over a clone " : "committed files ") + digest,
          [from = fs::absolute(folder), keeps_head, digest, provider](const Sandbox& sandbox) {
            copy_files(from, keeps_head, sandbox);
            environments::require_same_tree(from, digest, provider);
          }};
}

void require_usable_tests(const fs::path& folder) {
  environments::require_unix_scripts_in(folder);
  std::error_code missing;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder, missing)) {
    if (!entry.is_symlink() || fs::read_symlink(entry).is_absolute()) continue;
    const fs::path target = entry.path().parent_path() / fs::read_symlink(entry);
    if (!is_within(target, folder))
      fail_input(quote(entry.path().native()) +
                 " is a symlink that leads out of tests/; copy the file");
  }
}

void replace_folder(const Sandbox& sandbox, const std::string& to, const fs::path& from) {
  sandbox.files().remove(to, {.recursive = true});
  if (fs::exists(from)) sandbox.files().upload(from, to);
}

void provide_solution(const Sandbox& sandbox, const fs::path& folder) {
  replace_folder(sandbox, "/solution", folder);
  sandbox.run("chmod +x /solution/solve.sh", {.user = "0"});
}

}  // namespace sandfork::evals
