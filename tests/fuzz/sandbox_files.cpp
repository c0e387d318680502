// What a sandbox writes and we parse: its accounts, and the names in its /proc.
#include <algorithm>

#include "exec/workers/account.hpp"
#include "fuzz.hpp"
#include "local/keeper/sandbox_procfs.hpp"

namespace sandfork::fuzz {

void try_input(std::string_view input) {
  const Scratch scratch;
  const Fd dir = scratch.open();
  std::string one_line(input);
  std::ranges::replace(one_line, '\n', '_');  // The kernel escapes it.
  make_dirs(dir.get(), "2");
  create_file(dir.get(), "2/maps", "0-1000 rw-s 0 0:1 5 /" + one_line + "\n");
  create_file(dir.get(), "2/stat",
              "2 (" + std::string(input) + ") S 1 2 2 0 0 0 0 0 0 0 0 0 0 0 0 0 7 0 0 0 0 0\n");
  const Procfs proc(scratch.open());
  require(std::ranges::count(keeper::find_open_files(proc, 0, dir.get()).mapped, ino_t{5}) == 1);
  require(keeper::count_processes(proc).pids == 7);

  for (const char* table : {"passwd", "group"}) create_file(dir.get(), table, input);
  const exec::Account account =
      exec::find_account(std::string(input.substr(0, input.find('\n'))), scratch.path());
  require(account.ids.uid <= 65535 && account.ids.gid <= 65535);
}

}  // namespace sandfork::fuzz
