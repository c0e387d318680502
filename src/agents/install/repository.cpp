#include "agents/install/repository.hpp"

#include <algorithm>

#include "agents/core/install_target.hpp"
#include "base/errors.hpp"
#include "base/sys/atomic_write.hpp"
#include "base/sys/files.hpp"
#include "base/text/strings.hpp"

namespace sandfork::agents {
namespace {

constexpr const char* kDefaultBranch = "refs/sandfork/default";

std::string url_of(const Repository& repository) {
  const std::string& source = repository.source;
  if (source.starts_with('.')) return fs::absolute(repository.project / source).lexically_normal();
  const bool is_short = is_alphanumeric(source, "/._-") && std::ranges::count(source, '/') == 1 &&
                        !source.starts_with('/');
  return is_short ? "https://github.com/" + source : source;
}

/// A cached bare copy of a repository, which is locked for as long as this object lives.
class GitMirror {
 public:
  GitMirror(const Repository& repository, const environments::Downloads& downloads,
            const TaskOptions& options)
      : repository_(&repository),
        options_(&options),
        url_(url_of(repository)),
        held_(downloads.hold((is_partial() ? "partial git " : "git ") + public_url(url_),
                             [&](const fs::path& path) {
                               require(run_on_host({"git", "init", "--bare", "--template=", path},
                                                   {}, options.stop));
                             },
                             options)) {}

  std::string resolve() const {
    const std::string& ref = repository_->ref;
    const bool may_be_a_commit =
        ref.size() >= 7 && ref.find_first_not_of("0123456789abcdef") == std::string::npos;
    if (std::string commit = may_be_a_commit ? find(ref) : "";
        may_be_a_commit && commit.starts_with(ref))
      return commit;
    if (options_->on_progress)
      options_->on_progress({.text = "Fetching " + printable(public_url(url_))});
    require(fetch({"+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"}));
    std::string commit = ref.empty() ? "" : find(ref);
    // Fetch the default branch, or a ref that is on no branch, such as a pull request.
    if (commit.empty() &&
        fetch({"+" + (ref.empty() ? "HEAD" : ref) + ":" + kDefaultBranch}).status == 0)
      commit = find(kDefaultBranch);
    if (commit.empty())
      fail_input(ref.empty() ? "it has no default branch; give a `ref`"
                             : "it has no tag, branch or commit " + quote(ref));
    return commit;
  }

  void write_tree(const std::string& commit, const fs::path& folder) const {
    std::string patterns = is_partial() ? "" : "/*\n";
    for (const std::string& path : repository_->sparse)
      patterns += "/" + fs::path(path).lexically_normal().native() + "\n";
    replace_file(make_dirs(AT_FDCWD, held_.path / "info").get(), "sparse-checkout", patterns);
    fs::remove(held_.path / "index");
    make_dirs(AT_FDCWD, folder);
    require(git({"--work-tree", folder, "-c", "core.sparseCheckout=true", "-c",
                 "core.sparseCheckoutCone=false", "-c", "core.autocrlf=false", "read-tree", "-mu",
                 commit}));
  }

  /// Clones with a fetch, which brings only the commit and its ancestors.
  void write_clone(const std::string& commit, const fs::path& folder) const {
    const Env unconfigured{{"GIT_CONFIG_GLOBAL", "/dev/null"}, {"GIT_CONFIG_NOSYSTEM", "1"}};
    make_dirs(AT_FDCWD, folder);
    for (std::vector<std::string> words : std::initializer_list<std::vector<std::string>>{
             {"init", "--template=", "--initial-branch=main"},
             {"fetch", "--no-tags", "--no-write-fetch-head", held_.path, commit},
             {"reset", "--hard", commit}}) {
      words.insert(words.begin(), {"git", "-C", folder, "-c", "core.logAllRefUpdates=false"});
      require(run_on_host(words, unconfigured, options_->stop));
    }
  }

 private:
  bool is_partial() const { return !repository_->sparse.empty(); }

  /// Runs git. The URL may hold credentials, so it goes in a variable, not a file or an argument.
  HostRun git(std::vector<std::string> arguments) const {
    arguments.insert(arguments.begin(), {"git", "--git-dir", held_.path,
                                         "--config-env=remote.origin.url=SANDFORK_GIT_URL", "-c",
                                         "core.hooksPath=/dev/null", "-c", "gc.autoDetach=false"});
    return run_on_host(std::move(arguments),
                       {{"GIT_TERMINAL_PROMPT", "0"}, {"SANDFORK_GIT_URL", url_}}, options_->stop);
  }

  HostRun fetch(std::vector<std::string> refspecs) const {
    refspecs.insert(refspecs.begin(),
                    {"fetch", "--quiet", "--prune", "--no-tags", "--no-write-fetch-head",
                     is_partial() ? "--filter=blob:none" : "--no-filter", "origin"});
    return git(std::move(refspecs));
  }

  std::string find(const std::string& ref) const {
    return std::string(trimmed(git({"rev-parse", "--quiet", "--verify", ref + "^{commit}"}).out));
  }

  void require(const HostRun& run) const {
    if (run.status == 0) return;
    // git's exit status does not tell permanent failures apart, so its messages are matched.
    constexpr std::array kPermanent{"does not appear to be a git repository", "not found",
                                    "could not read Username", "Authentication failed",
                                    "Permission denied"};
    const bool is_permanent = std::ranges::any_of(kPermanent, [&](const char* words) {
      return run.stderr_tail.find(words) != std::string::npos;
    });
    fail(is_permanent ? ErrorCode::not_found : ErrorCode::unavailable,
         "git said: " + replace_all(run.stderr_tail, url_, public_url(url_)));
  }

  const Repository* repository_;
  const TaskOptions* options_;
  std::string url_;
  environments::Downloads::Held held_;
};

}  // namespace

void validate(const Repository& repository) {
  const auto& [source, ref, sparse, project] = repository;
  if (source.empty() || source.starts_with('-') || printable(source) != source)
    fail_input("`source` must be owner/name, or a URL that git can clone");
  if (ref.starts_with('-') || printable(ref) != ref ||
      ref.find_first_of(" :*?[^~\\") != std::string::npos)
    fail_input("`ref` must be a tag, branch or commit, not " + quote(ref));
  for (const std::string& path : sparse) {
    const std::string normal = fs::path(path).lexically_normal();
    if (normal.empty() || normal == "." || normal.starts_with('/') || normal.starts_with("..") ||
        printable(path) != path)
      fail_input("`sparse` takes paths within the repository, not " + quote(path));
  }
}

std::string public_url(const std::string& url) {
  const std::size_t scheme = url.find("://");
  if (scheme == std::string::npos) return url;
  const std::size_t host = scheme + 3;
  const std::size_t at = url.rfind('@', url.find('/', host));
  const bool has_login = at != std::string::npos && at >= host &&
                         url.substr(0, scheme).find("http") != std::string::npos;
  return has_login ? url.substr(0, host) + url.substr(at + 1) : url;
}

Checkout check_out(const Repository& repository, const environments::Downloads& downloads,
                   const TaskOptions& options) {
  return trying_to("fetch " + quote(public_url(repository.source)), [&] {
    const GitMirror mirror(repository, downloads, options);
    const std::string commit = mirror.resolve();
    const auto write = [&](const fs::path& folder) { mirror.write_tree(commit, folder); };
    return Checkout{
        commit,
        downloads.get("checkout " + commit + " " + join(repository.sparse, "\n"), write, options)};
  });
}

Checkout clone(const Repository& repository, const environments::Downloads& downloads,
               const TaskOptions& options) {
  return trying_to("fetch " + quote(public_url(repository.source)), [&] {
    const GitMirror mirror(repository, downloads, options);
    const std::string commit = mirror.resolve();
    const auto write = [&](const fs::path& folder) { mirror.write_clone(commit, folder); };
    return Checkout{commit, downloads.get("clone " + commit, write, options)};
  });
}

}  // namespace sandfork::agents
