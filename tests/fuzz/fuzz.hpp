// Each file here is a libFuzzer target. An `Error` is a fine answer to any input; anything else
// that is thrown, and a broken `require`, is a finding.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <string>
#include <string_view>

#include "base/errors.hpp"
#include "base/ids.hpp"
#include "base/sys/files.hpp"
#include "base/sys/remove_tree.hpp"

namespace sandfork::fuzz {

/// The target defines it.
void try_input(std::string_view input);

inline void require(bool holds) {
  if (!holds) std::abort();
}

template <class Action>
void allowing_errors(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    require(std::string_view(error.what()).find('\n') == std::string_view::npos);
  }
}

/// An empty folder, inside one in which nothing else may appear.
class Scratch {
 public:
  Scratch() = default;
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {  // NOLINT(bugprone-exception-escape): that would be a finding too.
    require(list_dir(open_dir(AT_FDCWD, outer_).get()).size() == 1);
    remove_tree(open_dir(AT_FDCWD, "/tmp").get(), split_path(outer_).leaf);
  }

  std::string path() const { return outer_ + "/inner"; }
  Fd open() const { return open_dir(dir_.get(), "."); }

 private:
  std::string outer_ = "/tmp/" + random_id("fuzz");
  Fd dir_ = make_dirs(AT_FDCWD, path());
};

}  // namespace sandfork::fuzz

// NOLINTNEXTLINE(readability-identifier-naming,misc-definitions-in-headers)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  sandfork::fuzz::allowing_errors(
      [&] { sandfork::fuzz::try_input({reinterpret_cast<const char*>(data), size}); });
  return 0;
}
