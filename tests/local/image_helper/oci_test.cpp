// Importing OCI archives and `docker save` files. The tests assemble them, so they can be damaged.
#include "api/values/image_name.hpp"
#include "base/hash/sha256.hpp"
#include "base/text/strings.hpp"
#include "support/own_store.hpp"

namespace sandfork::test {
namespace {

constexpr mode_t kDirectory = S_IFDIR | 0755;
using Layer = std::vector<TarEntry>;

struct Recipe {
  std::vector<Layer> layers{};
  std::string compress = "cat";
  std::string config = "null";
  std::string architecture = std::string(image_architecture());
  /// If this is set, the configuration lists it in place of the layers' real digests.
  std::vector<std::string> claimed{};
  std::function<void(std::vector<TarEntry>&)> tamper = [](auto&) {};
};

class Oci : public OwnStore {
 protected:
  std::string tar_of(const Layer& layer) const {
    write_tar(scratch / "layer.tar", layer);
    return read_host_file(scratch / "layer.tar");
  }

  /// The layers come first, then the configuration.
  std::vector<TarEntry> archive_of(const Recipe& recipe) const {
    std::vector<TarEntry> files;
    const auto add = [&](const std::string& bytes) {
      files.push_back({"blobs/sha256/" + digits_of(digest_of(bytes)), bytes});
      return R"({"digest":")" + digest_of(bytes) + "\"}";
    };
    std::vector<std::string> layers;
    std::vector<std::string> diff_ids;
    for (const Layer& layer : recipe.layers) {
      const std::string tar = tar_of(layer);
      diff_ids.push_back(digest_of(tar));
      layers.push_back(add(run_on_host(recipe.compress, tar).out));
    }
    const std::string config =
        add(R"({"os":"linux","architecture":")" + recipe.architecture + R"(","config":)" +
            recipe.config + R"(,"rootfs":{"diff_ids":[")" +
            join(recipe.claimed.empty() ? diff_ids : recipe.claimed, R"(",")") + "\"]}}");
    const std::string manifest =
        add(R"({"config":)" + config + R"(,"layers":[)" + join(layers, ",") + "]}");
    // The index lists an image for another machine first, as a pull of all platforms does.
    const std::string index = add(
        R"({"manifests":[{"platform":{"os":"linux","architecture":"s390x"}},)" + manifest + "]}");
    files.push_back({"index.json", R"({"manifests":[)" + index + "]}"});
    files.push_back({"oci-layout", "{}"});
    recipe.tamper(files);
    return files;
  }

  Image load(const Recipe& recipe, const std::string& name = "made") const {
    return import(name, archive_of(recipe));
  }

  static std::string names_in(const Sandbox& sandbox, const std::string& path) {
    std::string names;
    for (const FileInfo& file : sandbox.files().list(path)) names += file.name + " ";
    return names;
  }
};

TEST_F(Oci, LayersApplyInOrderWithTheirWhiteouts) {
  const Layer lower{
      probe_entry(), {"a/gone"}, {"a/kept", "old"}, {"b/old"},
      {"c/sub/old"}, {"d/old"},  {"e", "file"},     {"home", "", S_IFDIR | 01750, 1000}};
  const Layer upper{{"a/.wh.gone"}, {"a/kept", "new"}, {"a/.wh.kept"}, {"a/.wh.never"},
                    {"a/.wh..."},   {".wh.b"},         {"c/sub/new"},  {"c/.wh..wh..opq"},
                    {".wh.d"},      {"d/new"},         {"e/inner"},    {"home/file"},
                    {"f/.wh.x"}};
  for (const char* compress : {"cat", "gzip", "zstd"}) {
    const Image image = load({.layers = {lower, upper, {}}, .compress = compress});
    const Sandbox sandbox = create({.image = image.id});
    EXPECT_EQ(names_in(sandbox, "/a") + sandbox.files().read("/a/kept"), "kept new");
    EXPECT_FALSE(sandbox.files().exists("/b"));
    EXPECT_EQ(names_in(sandbox, "/c/sub") + names_in(sandbox, "/d") + names_in(sandbox, "/e") +
                  names_in(sandbox, "/f"),
              "new new inner ");
    const FileInfo home_folder = sandbox.files().stat("/home");
    EXPECT_TRUE(home_folder.mode == 01750 && home_folder.uid == 1000);
    sandbox.destroy();
    provider.delete_image(image.id);
    provider.collect_garbage();
  }
  const Image wiped = load({.layers = {lower, {{".wh..wh..opq"}, {"only"}}}});
  EXPECT_FALSE(create({.image = wiped.id}).files().exists("/probe"));
}

TEST_F(Oci, ItsEnvAndUserAreHonouredAndItsDirectoryIsTold) {
  const Image image =
      load({.layers = {{probe_entry()}},
            .config = R"({"Env":["A=b=c","ODD"],"User":"7:8","WorkingDir":"/app"})"},
           "docker.io/library/made:latest");
  EXPECT_EQ(image.name + " " + image.working_dir, "made /app");
  const Sandbox sandbox = create({.image = "library/made"});
  EXPECT_EQ(sandbox.cwd(), "/workspace");
  EXPECT_THAT(output_of(sandbox, {"/probe", "cat", "/proc/self/environ"}), HasSubstr("A=b=c"));
  EXPECT_THAT(output_of(sandbox, {"/probe", "cat", "/proc/self/status"}), HasSubstr("Uid:\t7\t"));
}

TEST_F(Oci, LayersAreSharedAndOutliveTheImageThatBroughtThem) {
  const Layer base{probe_entry()};
  load({.layers = {base, {{"one"}}}, .compress = "gzip"}, "one");
  const std::size_t before = listing("layers").size();
  load({.layers = {base, {{"two"}}}, .compress = "zstd"}, "two");
  provider.tag_image("two", "three:1");
  EXPECT_EQ(listing("layers").size(), before + 1);
  for (const char* name : {"one", "two"}) provider.delete_image(name);
  provider.collect_garbage();
  EXPECT_EQ(listing("names/layers").size(), 2U);
  EXPECT_EQ(output_of(create({.image = "three:1"}), {"/probe", "cat", "/two"}), "");
}

TEST_F(Oci, WhatDoesNotMatchItsDigestIsRefusedAndLeavesNothing) {
  const Layer honest{{"file", "honest"}};
  const Layer forged{{"file", "forged"}};
  const auto refused = [&](const std::string& cause, const Recipe& recipe) {
    return fails(invalid_input, cause, [&] { load(recipe); });
  };
  EXPECT_TRUE(refused("layer 1 does not match",
                      {.layers = {forged}, .claimed = {digest_of(tar_of(honest))}}));
  EXPECT_TRUE(refused("layer 1 does not match",
                      {.layers = {honest}, .compress = "gzip", .tamper = [](auto& files) {
                         files[0].content[4] ^= 1;
                       }}));
  EXPECT_TRUE(refused("does not match", {.layers = {honest},
                                         .tamper = [](auto& files) { files[1].content += " "; }}));
  EXPECT_TRUE(refused(
      "lacks", {.layers = {honest}, .tamper = [](auto& files) { files[0].path = "elsewhere"; }}));
  EXPECT_TRUE(refused("lacks", {.layers = {honest}, .tamper = [](auto& files) {
                                  files[0] = {files[0].path, "/etc/passwd", S_IFLNK | 0777};
                                }}));
  EXPECT_TRUE(refused("not a SHA-256", {.layers = {honest}, .claimed = {"sha256:../../x"}}));
  EXPECT_TRUE(refused("differ on its layers",
                      {.layers = {honest, forged}, .claimed = {digest_of(tar_of(honest))}}));
  EXPECT_TRUE(refused("linux/s390x", {.layers = {honest}, .architecture = "s390x"}));
  EXPECT_TRUE(refused("malformed", {.layers = {honest}, .config = R"({"Env":7})"}));
  for (const char* config : {R"({"Env":[7]})", R"({"User":7})", R"({"Entrypoint":"sh"})", "{"})
    EXPECT_TRUE(refused("malformed", {.layers = {honest}, .config = config})) << config;
  EXPECT_TRUE(refused("too deeply", {.layers = {honest}, .config = std::string(100'000, '[')}));
  EXPECT_TRUE(
      refused("/proc is not a directory", {.layers = {{{"proc", "/", S_IFLNK | 0777}}, honest}}));
  EXPECT_TRUE(refused("climbs out", {.layers = {honest, {{"../out"}}}}));
  EXPECT_EQ(provider.list_images().size(), 1U);
  EXPECT_TRUE(holds_only_images());
}

TEST_F(Oci, AHostileLayerReachesNothingOutsideAndForgesNothing) {
  write_host_file(scratch / "outside/victim", "safe");
  const std::string outside = scratch / "outside";
  const Layer lower{probe_entry(), {"link", outside, S_IFLNK | 0777}, {"dir/old"}};
  const Layer upper{{"link/victim", "hit"},
                    {"link/.wh.victim"},
                    {"dir", "", kDirectory, 0, false, {{"user.overlay.opaque", "y"}}},
                    {"probe", "", S_IFCHR | 0600},
                    {".wh.out", outside, S_IFLNK | 0777}};
  const Sandbox sandbox = create({.image = load({.layers = {lower, upper}}).id});
  EXPECT_EQ(read_host_file(scratch / "outside/victim"), "safe");
  EXPECT_EQ(output_of(sandbox, {"/probe", "cat", "/dir/old"}), "");
}

TEST_F(Oci, AFileOfSeveralImagesGivesTheOneThatIsNamed) {
  std::vector<TarEntry> files;
  std::vector<std::string> manifests;
  for (const std::string name : {"a", "b"}) {
    const std::string tar = tar_of({{"which", name}});
    files.push_back({name + "/layer.tar", tar});
    files.push_back({name + ".json", R"({"rootfs":{"diff_ids":[")" + digest_of(tar) + "\"]}}"});
    manifests.push_back(replace_all(
        R"({"Config":"@.json","RepoTags":["@:latest"],"Layers":["@/layer.tar"]})", "@", name));
  }
  files.push_back({"manifest.json", "[" + join(manifests, ",") + "]"});
  EXPECT_EQ(create({.image = import("b", files).id}).files().read("/which"), "b");
  EXPECT_FAILS(invalid_input, "a:latest b:latest", import("c", files));
}

}  // namespace
}  // namespace sandfork::test
