#include "agents/carry_over.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "agents/host_copy.hpp"
#include "agents/tree_listing.hpp"
#include "base/errors.hpp"
#include "base/files.hpp"
#include "base/text.hpp"
#include "base/wait.hpp"
#include "diff/paths.hpp"
#include "sandbox/state.hpp"
#include "sandbox/validate.hpp"

namespace sandfork::agents {
namespace {

namespace fs = std::filesystem;

/// With the symlinks that `to` has among their parents followed, and without those that another
/// one covers.
std::vector<std::string> resolve_in(const Files& to, const std::vector<std::string>& paths) {
  std::set<std::string> resolved;
  for (const std::string& path : paths) {
    resolved.insert(diff::resolve_parents(path, [&](const std::string& parent) {
      const FileInfo info = to.exists(parent) ? to.stat(parent) : FileInfo{};
      return info.type == FileType::symlink ? std::optional(info.link_target) : std::nullopt;
    }));
  }
  if (resolved.contains(""))
    fail(ErrorCode::invalid_input, "the root directory cannot be copied to another sandbox");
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

/// An upload belongs to the sandbox's user, and a download drops bits of modes. `staged` is the
/// copy of `path` that was uploaded.
void restore_owners_and_modes(const Sandbox& to, const std::string& path, const fs::path& staged,
                              const std::vector<ListedEntry>& entries,
                              const std::stop_token& stop) {
  const FileInfo uploaded = to.files().stat(path);
  std::map<std::string, std::string> by_owner;
  std::map<std::uint32_t, std::string> by_mode;
  for (const auto& [inner, info] : entries) {
    const std::string suffix = inner.empty() ? "" : "/" + inner;
    const auto copy = stat_at(AT_FDCWD, staged.native() + suffix);
    if (!copy || type_of(copy->st_mode) != info.type) continue;
    const std::string argument = path + suffix + '\0';
    if (info.uid != uploaded.uid || info.gid != uploaded.gid)
      by_owner[std::to_string(info.uid) + ":" + std::to_string(info.gid)] += argument;
    if (info.type != FileType::symlink && info.mode != (copy->st_mode & ALLPERMS))
      by_mode[info.mode] += argument;
  }
  // Owners come first, since changing one clears setuid bits.
  for (const auto& [owner, paths] : by_owner) run_on_each(to, {"chown", "-h", owner}, paths, stop);
  for (const auto& [mode, paths] : by_mode) run_on_each(to, {"chmod", in_octal(mode)}, paths, stop);
}

void copy_path(const Sandbox& from, const Sandbox& to, const std::string& path,
               const std::stop_token& stop) {
  const std::vector<ListedEntry> entries = list_tree(from.files(), path, stop);
  if (entries.empty() || entries[0].info.type == FileType::other) {
    to.files().remove(path, {.recursive = true});
    return;
  }
  const HostCopy copy;
  const PathParts parts = split_path(path);
  const fs::path staged = copy.path() / parts.leaf;
  // A download or an upload follows the symlink that it is given, but keeps those in a directory.
  if (entries[0].info.type == FileType::symlink) {
    fs::create_symlink(entries[0].info.link_target, staged);
  } else {
    from.files().download(path, staged);
    copy.open_up();
  }
  Patience{.stop = stop}.require();
  to.files().remove(path, {.recursive = true});
  to.files().mkdir(parts.parent);
  to.files().upload(copy.path(), parts.parent);
  restore_owners_and_modes(to, path, staged, entries, stop);
}

}  // namespace

void copy_paths(const Sandbox& from, const Sandbox& to, const std::vector<std::string>& paths,
                const std::stop_token& stop) {
  for (const std::string& path : resolve_in(to.files(), paths)) {
    Patience{.stop = stop}.require();
    copy_path(from, to, path, stop);
  }
}

Sandbox create_with_paths(const CreateOptions& options, const std::string& source,
                          const std::vector<std::string>& paths) {
  if (!options.from) fail(ErrorCode::invalid_input, "paths can only be carried over to a snapshot");
  for (const std::string& path : paths) validate_path(path);
  const Provider& provider = options.provider;
  const std::optional<Snapshot> graft = annotated(provider.name(), "graft", [&] {
    return Internals::driver_of(provider).graft(options.from->id_or_name, source, paths,
                                                options.stop);
  });
  if (graft) {
    const ScopeGuard delete_graft([&] { provider.delete_snapshot(*graft); });
    CreateOptions grafted = options;
    grafted.from = *graft;
    return create_sandbox(grafted);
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

}  // namespace sandfork::agents
