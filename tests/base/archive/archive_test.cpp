// The archive reader and writer. The image helper's tests cover the formats of images and layers.
#include "base/archive/archive_reader.hpp"
#include "base/archive/archive_writer.hpp"
#include "base/errors.hpp"
#include "base/sys/files.hpp"
#include "support/support.hpp"
#include "support/tar.hpp"

namespace sandfork::test {
namespace {

using ReadFormat = ArchiveReader::Format;
using WriteFormat = ArchiveWriter::Format;

std::string rest_of(ArchiveReader& reader) {
  std::string text;
  std::string buffer(1000, '\0');
  while (const std::size_t count = reader.read(buffer)) text.append(buffer, 0, count);
  return text;
}

TEST(Archive, OnlyTheFormatThatWasNamedIsRead) {
  const std::string gzipped = ArchiveWriter::of("a/b", "text", 0644, WriteFormat::gnu_tar_gzip);
  ArchiveReader package(gzipped, ReadFormat::package);
  EXPECT_EQ(package.next_plain_file(), "a/b");
  EXPECT_EQ(rest_of(package), "text");
  EXPECT_EQ(package.next_entry(), nullptr);
  EXPECT_FAILS(damaged, "in x: ",
               ArchiveReader(gzipped, ReadFormat::plain_tar, "in x: ", damaged).next_entry());
}

TEST(Archive, AZipKeepsItsModes) {
  const TempDir scratch;
  const HostResult made =
      run_on_host("cd " + scratch.path().string() +
                  "; echo text > tool; chmod 755 tool; python3 -m zipfile -c a.zip tool");
  ASSERT_EQ(made.status, 0) << made.err;
  const Fd file = open_at(AT_FDCWD, scratch / "a.zip");
  ArchiveReader zip(file.get(), ReadFormat::package);
  archive_entry* entry = zip.next_entry();
  ASSERT_NE(entry, nullptr);
  EXPECT_EQ(archive_entry_perm(entry), 0755U);
  EXPECT_EQ(rest_of(zip), "text\n");
}

TEST(Archive, APlainFileIsNoLinkAndStaysInside) {
  const TempDir scratch;
  for (const TarEntry& entry :
       std::vector<TarEntry>{{"../up"},
                             {"/absolute"},
                             {"link", "a", S_IFLNK | 0777},
                             {.path = "hard", .content = "a", .is_hard_link = true}}) {
    write_tar(scratch / "a.tar", {entry});
    const std::string tar = read_host_file(scratch / "a.tar");
    EXPECT_FAILS(invalid_input, entry.path,
                 ArchiveReader(tar, ReadFormat::plain_tar).next_plain_file());
  }
}

TEST(Archive, AStreamIsReadBackAndACutOneIsRefused) {
  const std::string bytes = random_bytes(300'000);
  std::string packed;
  ArchiveWriter zstd([&](std::string_view piece) { packed += piece; }, WriteFormat::zstd);
  zstd.write(bytes);
  zstd.finish();
  const auto unpacked = [](std::string_view input) {
    ArchiveReader reader(input, ReadFormat::gzip_or_zstd, "bad: ");
    return rest_of(reader);
  };
  EXPECT_TRUE(unpacked(packed) == bytes);
  EXPECT_EQ(unpacked(""), "");
  EXPECT_FAILS(invalid_input, "bad: ", unpacked(packed.substr(0, 200'000)));
}

TEST(Archive, AnErrorOfTheSourceOrTheSinkReachesTheCaller) {
  const Source source = [](std::span<char>) -> std::size_t { fail(cancelled, "by the source"); };
  EXPECT_FAILS(cancelled, "by the source",
               ArchiveReader(source, ReadFormat::verified_tar).next_entry());
  ArchiveWriter tar([](std::string_view) { fail(exhausted, "by the sink"); },
                    WriteFormat::layer_tar);
  EXPECT_FAILS(exhausted, "by the sink", tar.add_bytes("a", "text", 0644));
}

}  // namespace
}  // namespace sandfork::test
