#include "support/own_store.hpp"

#include <algorithm>

#include "base/sys/procfs.hpp"

namespace sandfork::test {

void OwnStore::SetUp() {
  import("tiny", {probe_entry(),
                  {"editor", read_host_file(built_program("sandfork-editor")), S_IFREG | 0755}});
}

void OwnStore::TearDown() {
  for (const std::string& id : listing("sandboxes")) provider.destroy(id);
  for (const std::string& id : listing("snapshots")) provider.delete_snapshot(id);
  for (const std::string& id : listing("images")) provider.delete_image(id);
  EXPECT_TRUE(eventually([&] { return processes().empty(); }));
  EXPECT_TRUE(holds_only_images()) << run_on_host("ls -R " + in_store("").string()).out;
}

Image OwnStore::import(const std::string& name, const std::vector<TarEntry>& entries) const {
  write_tar(scratch / "image.tar", entries);
  return provider.import_image(scratch / "image.tar", name);
}

Sandbox OwnStore::create(CreateOptions options) const {
  options.provider = provider;
  if (!options.image && !options.from) options.image = "tiny";
  return create_sandbox(options);
}

std::vector<std::string> OwnStore::listing(const fs::path& folder) const {
  std::vector<std::string> names;
  for (const auto& entry : fs::directory_iterator(in_store(folder))) {
    names.push_back(entry.path().filename());
  }
  return names;
}

fs::path OwnStore::layer_of(const fs::path& item) const {
  return in_store("layers") / fs::read_symlink(in_store(item) / "base");
}

std::vector<pid_t> OwnStore::processes() const {
  const auto all = Procfs().all();
  const auto works_in_store = [&](pid_t pid) {
    std::error_code gone;
    return fs::read_symlink("/proc/" + std::to_string(pid) + "/cwd", gone) == home / "store";
  };
  std::vector<pid_t> ours;
  for (const auto& [pid, status] : all) {
    pid_t ancestor = pid;
    while (all.contains(ancestor) && !works_in_store(ancestor)) ancestor = all.at(ancestor).parent;
    if (all.contains(ancestor)) ours.push_back(pid);
  }
  return ours;
}

bool OwnStore::holds_only_images() const {
  const std::vector<std::string> folders{"sandboxes",       "snapshots",      "drafts",
                                         "trash",           "retired",        "unflushed",
                                         "names/sandboxes", "names/snapshots"};
  return eventually([&] {
    return std::ranges::all_of(folders, [&](const auto& name) { return listing(name).empty(); }) &&
           (!fs::exists(in_store("copies")) || listing("copies").empty()) &&
           listing("layers").size() == listing("images").size();
  });
}

}  // namespace sandfork::test
