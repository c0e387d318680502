// Importing a root filesystem from a tar, including damaged and hostile ones.
#include "support/own_store.hpp"

namespace sandfork::test {
namespace {

constexpr mode_t kDir = S_IFDIR | 0755;
constexpr mode_t kLink = S_IFLNK | 0777;

class Import : public OwnStore {
 protected:
  Sandbox open(const std::vector<TarEntry>& entries) const {
    return create({.image = import("made", entries).id});
  }

  void expect_nothing_imported() const {
    EXPECT_EQ(listing("images").size(), 1U);
    EXPECT_TRUE(holds_only_images());
  }
};

TEST_F(Import, KeepsWhatTheTarSays) {
  const Sandbox sandbox =
      open({{"./dir/", "", S_IFDIR | 02750, 7},
            {"/dir/caf\xc3\xa9", "utf-8", S_IFREG | 04711, 65535},
            {"dir/\xff\n", "bytes"},
            {"dir/link", "caf\xc3\xa9", kLink, 8},
            {.path = "un/listed", .content = "dir/\xff\n", .is_hard_link = true},
            {"twice", "first"},
            {"twice", "second"}});
  const Files files = sandbox.files();
  const FileInfo dir = files.stat("/dir");
  EXPECT_EQ(std::tuple(dir.mode, dir.uid, dir.gid), std::tuple(02750, 7, 7));
  EXPECT_EQ(dir.modified.time_since_epoch(), 1'000'000'000s + 123'456'789ns);
  const FileInfo file = files.stat("/dir/caf\xc3\xa9");
  EXPECT_EQ(std::tuple(file.mode, file.uid), std::tuple(04711, 65535));
  EXPECT_EQ(files.stat("/dir/link").uid, 8U);
  EXPECT_EQ(files.read("/dir/link"), "utf-8");
  EXPECT_EQ(files.read("/un/listed"), "bytes");
  EXPECT_EQ(files.read("/twice"), "second");
}

TEST_F(Import, ReadsWhatGnuTarWritesInEveryFormatAndCompression) {
  write_host_file(scratch / "tree" / (std::string(150, 'n') + "\xc3\xa9\xff"), "long");
  const std::string in_scratch = "cd " + scratch.path().string() + "; ";
  run_on_host(in_scratch + "truncate -s 1G tree/sparse");
  for (const std::string options : {"-H gnu", "-H posix", "-z", "-j", "-J", "--zstd"}) {
    ASSERT_EQ(
        run_on_host(in_scratch + "tar -cSf a.tar --owner=0 --group=0 -C tree . " + options).err,
        "");
    const Image image = provider.import_image(scratch / "a.tar", "made");
    EXPECT_EQ(image.digest,
              "sha256:" + run_on_host(in_scratch + "sha256sum a.tar").out.substr(0, 64));
    const Sandbox sandbox = create({.image = "made"});
    EXPECT_EQ(sandbox.files().read("/" + std::string(150, 'n') + "\xc3\xa9\xff"), "long")
        << options;
    EXPECT_EQ(sandbox.files().stat("/sparse").size, 1U << 30U) << options;
  }
}

TEST_F(Import, FileCapabilitiesHoldInTheSandbox) {
  TarEntry capable = probe_entry();
  capable.path = "capable";
  // This capability has revision 2, is effective, and permits CAP_DAC_OVERRIDE.
  capable.attributes["security.capability"] = "\1\0\0\2\2"s + std::string(15, '\0');
  const Sandbox sandbox = open({probe_entry(), capable, {"secret", "text", S_IFREG | 0600}});
  EXPECT_EQ(sandbox.run({"/probe", "cat", "/secret"}, {.user = "9"}).out, "");
  EXPECT_EQ(sandbox.run({"/capable", "cat", "/secret"}, {.user = "9"}).out, "text");
}

TEST_F(Import, ANameMovesToTheNewImageAndSandboxesKeepTheOld) {
  import("team/app:1", {{"version", "1"}});
  const Sandbox old = create({.image = "team/app:1"});
  import("team/app:1", {{"version", "2"}});
  EXPECT_EQ(provider.list_images().size(), 2U);
  EXPECT_EQ(create({.image = "team/app:1"}).files().read("/version"), "2");
  provider.delete_image("team/app:1");
  provider.delete_image("team/app:1");
  EXPECT_FAILS(not_found, "team/app:1",
               create({.image = "team/app:1", .pull_policy = PullPolicy::never}));
  EXPECT_EQ(old.fork().at(0).files().read("/version"), "1");
}

TEST_F(Import, LinksCannotLeadOutOfTheImage) {
  const std::string outside = scratch / "outside";
  write_host_file(outside + "/file", "the host's");
  const Sandbox sandbox = open({{outside, "", kDir},
                                {"dir", outside, kLink},
                                {"dir/file", "through a directory"},
                                {"link", outside + "/file", kLink},
                                {"link", "over a link"},
                                {"up", "../../../../..", kLink},
                                {"up/top", "stays in"}});
  EXPECT_EQ(read_host_file(outside + "/file"), "the host's");
  EXPECT_EQ(sandbox.files().read(outside + "/file"), "through a directory");
  EXPECT_EQ(sandbox.files().read("/top"), "stays in");
  EXPECT_FAILS(invalid_input, "lacks",
               import("bad", {{.path = "a", .content = outside + "/file", .is_hard_link = true}}));
}

TEST_F(Import, DevicesAndOverlayAttributesAreLeftOut) {
  const Sandbox sandbox =
      open({{"disk", "", S_IFBLK | 0666},
            {.path = "dir", .mode = kDir, .attributes = {{"user.overlay.opaque", "x"}}},
            {.path = "dir/file", .attributes = {{"user.overlay.whiteout", "y"}}}});
  EXPECT_FALSE(sandbox.files().exists("/disk"));
  EXPECT_TRUE(sandbox.files().exists("/dir/file"));
}

TEST_F(Import, BadEntriesAreRefusedByName) {
  EXPECT_FAILS(invalid_input, "'a/../../b' climbs", import("bad", {{"good"}, {"a/../../b"}}));
  EXPECT_FAILS(invalid_input, "70000", import("bad", {{"file", "", S_IFREG | 0644, 70000}}));
  EXPECT_FAILS(invalid_input, "/proc is not", import("bad", {{"proc", "/etc", kLink}}));
  EXPECT_FAILS(invalid_input, "/tmp is not", import("bad", {{"tmp"}}));
  EXPECT_FAILS(invalid_input, "inside 'rootfs'", import("bad", {{"rootfs/etc/passwd"}}));
  EXPECT_FAILS(invalid_input, "root is not", import("bad", {{".", "/", kLink}}));
  EXPECT_FAILS(invalid_input, "lacks 'index.json'", import("bad", {{"oci-layout"}, {"blobs/a"}}));
  EXPECT_FAILS(invalid_input, "'no spaces'", import("no spaces", {}));
  expect_nothing_imported();
}

TEST_F(Import, BadFilesAreRefusedByName) {
  const auto import_bytes = [&](const std::string& bytes) {
    write_host_file(scratch / "bad.tar", bytes);
    provider.import_image(scratch / "bad.tar", "bad");
  };
  EXPECT_FAILS(invalid_input, "not a tar", import_bytes(""));
  EXPECT_FAILS(invalid_input, "not a tar", import_bytes(random_bytes(5000)));
  EXPECT_FAILS(invalid_input, "bad.tar",
               import_bytes(read_host_file(scratch / "image.tar").substr(0, 100'000)));
  EXPECT_FAILS(invalid_input, "empty", import_bytes(std::string(10240, '\0')));
  write_tar(scratch / "two.tar", {{"a", "text"}, {"b"}});
  const std::string two = read_host_file(scratch / "two.tar");
  EXPECT_FAILS(invalid_input, "cut off", import_bytes(two.substr(0, two.find("text") + 512)));
  for (const std::string compress : {"gzip", "bzip2", "xz", "zstd"}) {
    // Data that does not compress is stored as it is, so only the checksum can tell.
    write_tar(scratch / "noise.tar", {{"noise", random_bytes(300'000)}});
    std::string bytes = run_on_host(compress + " < " + (scratch / "noise.tar").string()).out;
    bytes.at(bytes.size() - 10'000) ^= 1;
    EXPECT_FAILS(invalid_input, "bad.tar", import_bytes(bytes)) << compress;
  }
  EXPECT_FAILS(not_found, "missing.tar", provider.import_image(scratch / "missing.tar", "bad"));
  EXPECT_FAILS(invalid_input, "directory", provider.import_image(scratch.path(), "bad"));

  run_on_host("cd " + scratch.path().string() +
              "; truncate -s 65G huge; tar -cSf huge.tar --owner=0 --group=0 huge");
  EXPECT_FAILS(invalid_input, "64 GiB", provider.import_image(scratch / "huge.tar", "bad"));
  expect_nothing_imported();
}

TEST_F(Import, CancellingTheDefaultImagesBuildLeavesNothing) {
  // Cancel at the first progress report, before anything is downloaded.
  const std::stop_source source;
  EXPECT_FAILS(
      cancelled, "",
      create({.image = "default", .stop = source.get_token(), .on_progress = [&](const Progress&) {
                source.request_stop();
              }}));
  expect_nothing_imported();
}

}  // namespace
}  // namespace sandfork::test
