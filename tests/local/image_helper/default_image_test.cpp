// When the default image is rebuilt, and what it holds.
#include "local/common/store/default_image.hpp"

#include <cstdlib>

#include "base/errors.hpp"
#include "base/hash/sha256.hpp"
#include "base/sys/process.hpp"
#include "support/support.hpp"

namespace sandfork::test {
namespace {

using images::describe_default_image;
using images::needs_building;
using images::NodeSource;

TEST(DefaultImage, IsBuiltAgainOnlyForABetterNodeOrANewRecipe) {
  const TempDir bin;
  const std::string path = environment_variable("PATH").value_or("");
  const ScopeGuard restore([&] { ::setenv("PATH", path.c_str(), 1); });
  ::setenv("PATH", bin.path().c_str(), 1);
  EXPECT_TRUE(needs_building(std::nullopt));
  EXPECT_TRUE(needs_building(records::ImageRecord{.name = "default", .recipe = "an older one"}));
  EXPECT_FALSE(needs_building(records::ImageRecord{.name = "default", .digest = "imported"}));
  EXPECT_FALSE(needs_building(describe_default_image("default", NodeSource::debian)));
  EXPECT_FALSE(needs_building(describe_default_image("default", NodeSource::conda_forge)));

  fs::create_symlink("/bin/true", bin / "micromamba");
  EXPECT_TRUE(needs_building(describe_default_image("default", NodeSource::debian)));
  EXPECT_FALSE(needs_building(describe_default_image("default", NodeSource::conda_forge)));
}

TEST(DefaultImage, ItsRecipeIsTheOneThatItsTagsPin) {
  // If the edit changes what the script makes, add a tag. Otherwise note its new hash here.
  EXPECT_EQ(digest_of(read_host_file(built_program("../libexec/sandfork/build-default-image"))),
            "sha256:37ee10d60d1e96e01887ba63960d7cfbb48ea6435e1c6ae15ad2fc694e790f9f");
  EXPECT_EQ(images::with_default_tag("default:trixie-1"), "default");
  EXPECT_EQ(images::debian_suite_of(images::with_default_tag("default:bookworm-1")), "bookworm");
}

TEST(DefaultImage, HasTheNodeThatItsRecipeNames) {
  const Sandbox sandbox = create_sandbox({.provider = local()});
  const auto all = local().list_images();
  const auto image = std::ranges::find(all, "default", &Image::name);
  ASSERT_NE(image, all.end());
  if (image->recipe.ends_with("Node.js from conda-forge")) {
    EXPECT_THAT(output_of(sandbox, "node --version"), testing::StartsWith("v24."));
  } else {
    EXPECT_THAT(output_of(sandbox, "dpkg -S $(command -v node)"), testing::StartsWith("nodejs:"));
  }
}

TEST(DefaultImage, InstallsFromTheRealRegistries) {
  // The registries are allowed by name, since they may resolve to a mirror at a private address.
  const Sandbox sandbox = create_sandbox(
      {.provider = local(),
       .network = {{NetworkMode::allow_all,
                    {"deb.debian.org", "security.debian.org", "registry.npmjs.org"}}},
       .trust_host_ca = true});
  EXPECT_EQ(output_of(sandbox, R"(set -e
    { sudo apt-get update && sudo apt-get install -y hello && npm install is-number@7; } >&2
    hello; node -p 'require("is-number")(1)')"),
            "Hello, world!\ntrue\n");
}

}  // namespace
}  // namespace sandfork::test
