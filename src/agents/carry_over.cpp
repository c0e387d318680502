#include "agents/carry_over.hpp"

#include "base/errors.hpp"
#include "base/ids.hpp"
#include "base/wait.hpp"

namespace sandfork::agents {

namespace fs = std::filesystem;

void copy_paths(const Sandbox& from, const Sandbox& to, const std::vector<std::string>& paths,
                const std::stop_token& stop) {
  for (const std::string& path : paths) {
    Patience{.stop = stop}.require();
    const fs::path copy = fs::temp_directory_path() / random_id("sandfork");
    const ScopeGuard remove([&] { fs::remove_all(copy); });
    to.files().remove(path, {.recursive = true});
    if (!from.files().exists(path)) continue;
    from.files().download(path, copy);
    to.files().upload(copy, path);
  }
}

Sandbox create_with_paths(const CreateOptions& options, const std::string& source,
                          const std::vector<std::string>& paths) {
  CreateOptions of_source = options;
  of_source.from = source;
  Sandbox sandbox = create_sandbox(options);
  copy_paths(create_sandbox(of_source), sandbox, paths, options.stop);
  return sandbox;
}

}  // namespace sandfork::agents
