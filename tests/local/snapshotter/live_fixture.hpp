// A fixture with a busy sandbox, in which one process makes all the changes.
#pragma once

#include <linux/magic.h>
#include <sys/vfs.h>

#include <algorithm>

#include "base/sys/procfs.hpp"
#include "support/own_store.hpp"

namespace sandfork::test {

class BusySandbox : public OwnStore {
 protected:
  void SetUp() override {
    OwnStore::SetUp();
    start({});
  }

  void start(const CreateOptions& options) {
    editor_.reset();
    source_ = create(options);
    editor_ = source().processes().start({"/editor"}, {.open_stdin = true});
  }

  const Sandbox& source() const { return source_.value(); }  // NOLINT(*-unchecked-optional-access)
  Process& editor() { return editor_.value(); }              // NOLINT(*-unchecked-optional-access)

  /// Has the editor run these lines, and returns its output.
  std::string edit(const std::string& lines) {
    editor().write(lines + "print end\n");
    constexpr std::string_view kEnd = "end\nok\n";
    std::string output;
    while (!output.ends_with(kEnd)) output += next_output();
    return output.substr(0, output.size() - kEnd.size());
  }

  /// Does the same, and expects each line to succeed.
  void must_edit(const std::string& lines) {
    const std::string output = edit(lines);
    EXPECT_EQ(std::ranges::count(lines, '\n') * 3, std::ssize(output)) << lines << output;
  }

  bool is_on(long filesystem) const {
    struct statfs status{};
    return ::statfs(home.c_str(), &status) == 0 && status.f_type == filesystem;
  }

  /// Other filesystems than ext4 report a hole or not, depending on what they have in memory.
  std::string describe_line() const {
    return is_on(EXT4_SUPER_MAGIC) ? "describe times,holes\n" : "describe times\n";
  }
  std::string describe(const Sandbox& sandbox) const {
    return output_of(sandbox, {"/editor"}, {.input = describe_line()});
  }
  std::string describe(const Snapshot& snapshot) const {
    return describe(create({.from = snapshot}));
  }

  /// Takes a snapshot, and expects it to equal the source.
  Snapshot expect_exact_snapshot() const {
    Snapshot snapshot = source().snapshot();
    EXPECT_EQ(describe(snapshot), describe(source()));
    return snapshot;
  }

  pid_t keeper_pid() const { return source().raw<LocalSandbox>().keeper_pid().value_or(0); }
  pid_t snapshotter_pid() const {
    for (const auto& [pid, status] : Procfs().all()) {
      if (status.parent == keeper_pid() && Procfs().read(pid, "comm") == "sandfork-snap\n")
        return pid;
    }
    return 0;
  }

  /// Runs a script as root of the keeper's user namespace, who may change the files of layers.
  void run_as_keeper(const std::string& script) const {
    const std::string enter = "nsenter --user --preserve-credentials --target ";
    ASSERT_EQ(run_on_host(enter + std::to_string(keeper_pid()) + " sh -e", script).status, 0);
  }

  /// Lowers a quota in that namespace. Call it before the first snapshot.
  void set_quota(const std::string& name, int value) const {
    run_as_keeper("echo " + std::to_string(value) + " > /proc/sys/user/" + name);
  }

 private:
  std::string next_output() {
    const auto output = editor().read({.timeout = 60s});
    if (!output) throw std::runtime_error("the editor has ended");
    return output->bytes;
  }

  std::optional<Sandbox> source_;
  std::optional<Process> editor_;
};

}  // namespace sandfork::test
