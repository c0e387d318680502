#include "support/own_store.hpp"

#include <algorithm>

namespace sandfork::test {

void OwnStore::SetUp() { import("tiny", {probe_entry()}); }

void OwnStore::TearDown() {
  for (const std::string& id : listing("sandboxes")) provider.destroy(id);
  for (const std::string& id : listing("snapshots")) provider.delete_snapshot(id);
  for (const std::string& id : listing("images")) provider.delete_image(id);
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

bool OwnStore::holds_only_images() const {
  const std::vector<std::string> folders{"sandboxes", "snapshots",       "drafts",         "trash",
                                         "unflushed", "names/sandboxes", "names/snapshots"};
  return eventually([&] {
    return std::ranges::all_of(folders, [&](const auto& name) { return listing(name).empty(); }) &&
           listing("layers").size() == listing("images").size();
  });
}

}  // namespace sandfork::test
