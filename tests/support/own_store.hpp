// A fixture for tests that look into the store.
#pragma once

#include <string>
#include <vector>

#include "support/support.hpp"
#include "support/tar.hpp"

namespace sandfork::test {

/// Makes a new store, whose image `tiny` holds only `/probe` and `/editor`. Each test ends by
/// checking that deleting everything leaves the store empty.
class OwnStore : public testing::Test {
 protected:
  void SetUp() override;
  void TearDown() override;

  Image import(const std::string& name, const std::vector<TarEntry>& entries) const;
  Sandbox create(CreateOptions options = {}) const;
  fs::path in_store(const fs::path& path) const { return home / "store" / path; }
  /// The folder of the layer that the item at this path stands on.
  fs::path layer_of(const fs::path& item) const;
  /// What is in a folder of the store.
  std::vector<std::string> listing(const fs::path& folder) const;
  /// Whether the store comes to hold nothing but the one layer of each image.
  bool holds_only_images() const;
  /// Returns this store's keepers and maintenance processes, and all their descendants.
  std::vector<pid_t> processes() const;

  TempDir scratch;
  fs::path home = scratch / "home";
  Provider provider = local({.home = home});
};

}  // namespace sandfork::test
