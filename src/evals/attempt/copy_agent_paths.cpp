#include "evals/attempt/copy_agent_paths.hpp"

#include <map>
#include <set>

#include "api/state.hpp"
#include "api/values/validate.hpp"
#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "base/text/strings.hpp"
#include "base/wait.hpp"
#include "diff/paths.hpp"
#include "diff/workspace.hpp"
#include "evals/attempt/sandbox_files.hpp"

namespace sandfork::evals {
namespace {

/// Resolves the symlinks that `to` has among the paths' parents, and drops paths inside another.
std::vector<std::string> resolve_in(const Files& to, const std::vector<std::string>& paths) {
  std::set<std::string> resolved;
  for (const std::string& path : paths) {
    resolved.insert(diff::resolve_parents(path, [&](const std::string& parent) {
      const FileInfo info = to.exists(parent) ? to.stat(parent) : FileInfo{};
      return info.type == FileType::symlink ? std::optional(info.link_target) : std::nullopt;
    }));
  }
  if (resolved.contains("")) fail_input("the root directory cannot be copied to another sandbox");
  diff::PathSet covered;
  std::vector<std::string> outermost;
  for (const std::string& path : resolved) {
    if (covered.covers(path)) continue;
    covered.insert(path);
    outermost.push_back(path);
  }
  return outermost;
}

/// Gives the paths, each ended by a NUL, to a program of the sandbox.
void run_on_each(const Sandbox& sandbox, std::vector<std::string> argv, const std::string& paths,
                 const std::stop_token& stop) {
  argv.insert(argv.begin(), {"xargs", "-0"});
  const RunResult result =
      sandbox.run(argv, {.input = paths, .cwd = "/", .user = "0", .stop = stop});
  if (!result.ok())
    fail(ErrorCode::step_failed,
         "cannot give copied files their owners and modes: " + quote(result.err));
}

std::string in_octal(std::uint32_t mode) {
  std::string digits;
  // With five digits, GNU chmod also clears a directory's setgid bit.
  for (const unsigned shift : {12U, 9U, 6U, 3U, 0U})
    digits += static_cast<char>('0' + ((mode >> shift) & 7U));
  return digits;
}

/// The entries of a tree, by their absolute paths.
using Listing = std::map<std::string, FileInfo>;

Listing list_path(const Sandbox& sandbox, const std::string& path, const std::stop_token& stop) {
  Listing listing;
  for (auto& [inner, info] : list_tree(sandbox.files(), path, stop))
    listing.emplace(inner.empty() ? path : (fs::path(path) / inner).native(), std::move(info));
  return listing;
}

/// Removes what an upload would not replace. A directory that both have stays, since a process or
/// the provider itself may be using it.
void remove_unwanted(const Sandbox& to, const std::string& top, const Listing& wanted,
                     const std::stop_token& stop) {
  diff::PathSet removed;
  for (const auto& [path, info] : list_path(to, top, stop)) {
    const auto found = wanted.find(path);
    const bool is_unlisted_inside = info.type == FileType::directory && path != top &&
                                    diff::is_too_deep(path.substr(top.size() + 1));
    const bool stays = found != wanted.end() && found->second.type == info.type &&
                       info.type != FileType::other && !is_unlisted_inside;
    if (stays || removed.covers(path)) continue;
    WaitContext{.stop = stop}.require();
    to.files().remove(path, {.recursive = true});
    removed.insert(path);
  }
}

/// An upload does not carry owners, and a download drops some bits of modes.
void restore_owners_and_modes(const Sandbox& to, const std::string& top, const Listing& wanted,
                              const std::stop_token& stop) {
  std::map<std::string, std::string> by_owner;
  std::map<std::uint32_t, std::string> by_mode;
  for (const auto& [path, copy] : list_path(to, top, stop)) {
    const auto found = wanted.find(path);
    if (found == wanted.end()) continue;
    const FileInfo& info = found->second;
    if (info.uid != copy.uid || info.gid != copy.gid)
      by_owner[std::to_string(info.uid) + ":" + std::to_string(info.gid)] += path + '\0';
    if (copy.type != FileType::symlink && info.mode != copy.mode) by_mode[info.mode] += path + '\0';
  }
  // Owners come first, since changing one clears setuid bits.
  for (const auto& [owner, paths] : by_owner) run_on_each(to, {"chown", "-h", owner}, paths, stop);
  for (const auto& [mode, paths] : by_mode) run_on_each(to, {"chmod", in_octal(mode)}, paths, stop);
}

void copy_path(const Sandbox& from, const Sandbox& to, const std::string& path,
               const std::stop_token& stop) {
  const Listing wanted = list_path(from, path, stop);
  if (wanted.empty() || wanted.at(path).type == FileType::other) {
    to.files().remove(path, {.recursive = true});
    return;
  }
  const HostCopy copy;
  const PathParts parts = split_path(path);
  // A download or an upload follows the symlink that it is given, but keeps those in a directory.
  if (wanted.at(path).type == FileType::symlink) {
    fs::create_symlink(wanted.at(path).link_target, copy.path() / parts.leaf);
  } else {
    from.files().download(path, copy.path() / parts.leaf);
    copy.make_accessible();
  }
  remove_unwanted(to, path, wanted, stop);
  to.files().mkdir(parts.parent);
  to.files().upload(copy.path(), parts.parent);
  restore_owners_and_modes(to, path, wanted, stop);
}

}  // namespace

void copy_paths(const Sandbox& from, const Sandbox& to, const std::vector<std::string>& paths,
                const std::stop_token& stop) {
  for (const std::string& path : resolve_in(to.files(), paths)) {
    WaitContext{.stop = stop}.require();
    copy_path(from, to, path, stop);
  }
}

Sandbox create_with_paths(const CreateOptions& options, const std::string& source,
                          const std::vector<std::string>& paths) {
  if (!options.from) fail_input("paths can only be carried over to a snapshot");
  for (const std::string& path : paths) validate_path(path);
  const Provider& provider = options.provider;
  const std::optional<Snapshot> snapshot = annotated(provider.name(), "combine_snapshots", [&] {
    return Internals::driver_of(provider).combine_snapshots(options.from->id_or_name, source, paths,
                                                            options.stop);
  });
  if (snapshot) {
    const ScopeGuard remove([&] { provider.delete_snapshot(*snapshot); });
    CreateOptions combined = options;
    combined.from = *snapshot;
    return create_sandbox(combined);
  }

  // The agent may have deleted its user and its directory, and this sandbox needs no secret.
  const Sandbox reader = create_sandbox({.provider = provider,
                                         .from = source,
                                         .cwd = "/",
                                         .user = "0",
                                         .secrets = std::vector<Secret>{},
                                         .timeout = options.timeout,
                                         .stop = options.stop});
  Sandbox sandbox = create_sandbox(options);
  ScopeGuard undo([&] { sandbox.destroy(); });
  copy_paths(reader, sandbox, paths, options.stop);
  undo.dismiss();
  return sandbox;
}

}  // namespace sandfork::evals
