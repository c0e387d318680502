// Notes are symlinks, which appear whole and need no block on the disk.
#include "local/common/store/leaked_resources.hpp"

#include <unistd.h>

#include "base/errors.hpp"
#include "base/ids.hpp"
#include "base/sys/files.hpp"
#include "base/sys/procfs.hpp"
#include "base/text/strings.hpp"
#include "base/wait.hpp"
#include "local/common/isolation/cgroup.hpp"
#include "local/common/store/store.hpp"

namespace sandfork::store {
namespace {

constexpr const char* kInitNote = "init";
constexpr const char* kCgroupNote = "cgroup";

/// Init dies with its keeper, but the sandbox's processes can still be writing a moment later.
void await_init(int folder) {
  const std::string note = read_link(folder, kInitNote).value_or("");
  const auto fields = split(note, ' ');
  if (fields.size() != 3) return;
  const Fd init = open_process({std::string(fields[0]), parse_number<pid_t>(fields[1]).value_or(0),
                                parse_number<std::uint64_t>(fields[2]).value_or(0)});
  if (init &&
      !wait_for(init.get(), POLLIN, {.deadline = deadline_after(std::chrono::seconds(30))})) {
    fail(ErrorCode::unavailable,
         "the sandbox's earlier processes have not ended after 30 s; try again later");
  }
}

}  // namespace

void note_init(int folder, pid_t pid) {
  const std::string note =
      boot_id() + " " + std::to_string(pid) + " " + std::to_string(identify(pid).started);
  remove_if_there(folder, kInitNote);
  check(::symlinkat(note.c_str(), folder, kInitNote), "write to the store");
}

bool has_note_of_init(int folder) { return stat_at(folder, kInitNote).has_value(); }

void forget_init(int folder) { remove_if_there(folder, kInitNote); }

void note_cgroup(int folder, const std::string& path) {
  check(::symlinkat(path.c_str(), folder, random_id(kCgroupNote).c_str()), "write to the store");
}

void clear_leaked_resources(int folder) {
  await_init(folder);
  for (const std::string& note : list_dir(folder)) {
    if (!note.starts_with(kCgroupNote)) continue;
    if (const auto path = read_link(folder, note)) isolation::remove_cgroup(*path);
    remove_if_there(folder, note);
  }
}

}  // namespace sandfork::store
