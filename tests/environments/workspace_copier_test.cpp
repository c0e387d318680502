// Tests that a template made from an earlier copy of the workspace is the same as one made afresh.
#include <sys/stat.h>

#include <random>
#include <thread>

#include "api/state.hpp"
#include "support/own_store.hpp"

namespace sandfork::test {
namespace {

/// A provider whose sandboxes can upload only whole directories.
class WholeUploads final : public ProviderDriver {
 public:
  explicit WholeUploads(const Provider& inner) : inner_(&Internals::driver_of(inner)) {}

  std::string name() const override { return "whole"; }
  fs::path home() const override { return inner_->home(); }
  Capabilities capabilities() const override { return inner_->capabilities(); }
  std::unique_ptr<SandboxDriver> create(const CreateOptions& options) override {
    return std::make_unique<Box>(inner_->create(options));
  }
  std::optional<Snapshot> find_snapshot(const std::string& id) override {
    return inner_->find_snapshot(id);
  }
  Image resolve_image(const std::string& reference, PullPolicy policy,
                      const TaskOptions& options) override {
    return inner_->resolve_image(reference, policy, options);
  }

 private:
  class BoxFiles final : public FilesDriver {
   public:
    explicit BoxFiles(FilesDriver& inner) : inner_(&inner) {}

    void read(const std::string&, const Sink&, std::uint64_t) override {}
    void write(const std::string&, const Source&, const WriteOptions&) override {}
    std::vector<FileInfo> list(const std::string&) override { return {}; }
    std::optional<FileInfo> stat(const std::string&) override { return std::nullopt; }
    void mkdir(const std::string&) override {}
    void move(const std::string&, const std::string&) override {}
    void remove(const std::string&, const RemoveOptions&) override {}
    void download(const std::string&, const fs::path&) override {}
    void upload(const fs::path& from, const std::string& to) override { inner_->upload(from, to); }

   private:
    FilesDriver* inner_;
  };

  class Box final : public SandboxDriver {
   public:
    explicit Box(std::unique_ptr<SandboxDriver> inner) : inner_(std::move(inner)) {}

    std::string id() const override { return inner_->id(); }
    std::string cwd() const override { return inner_->cwd(); }
    SandboxInfo info() override { return inner_->info(); }
    Exit run(const Command&, const RunOptions&) override { return {}; }
    FilesDriver& files() override { return files_; }
    void destroy() override { inner_->destroy(); }
    Snapshot snapshot(const SnapshotOptions& options) override { return inner_->snapshot(options); }

   private:
    std::unique_ptr<SandboxDriver> inner_;
    BoxFiles files_{inner_->files()};
  };

  ProviderDriver* inner_;
};

class WorkspaceCopies : public OwnStore {
 protected:
  static constexpr std::size_t kBallast = std::size_t{4} << 20U;
  /// A file that has changed within this time is always copied.
  static constexpr auto kSettle = 25ms;

  void SetUp() override {
    OwnStore::SetUp();
    import("stocked", {{"editor", read_host_file(built_program("sandfork-editor")), S_IFREG | 0755},
                       {"workspace", "", S_IFDIR | 0755},
                       {"workspace/own", "the image's", S_IFREG | 0600, 7},
                       {"workspace/shared", "", S_IFDIR | 0750, 7},
                       {"workspace/shared/own", "the image's", S_IFREG | 0600, 7},
                       {"workspace/alias", "shared", S_IFLNK | 0777}});
    // Without this, the workspace would be too small to keep a copy of.
    write_host_file(workspace / "ballast", std::string(kBallast, 'b'));
    write_host_file(workspace / "a/a", "one");
  }

  /// Prepares the template, and sets `was_incremental`.
  Snapshot prepare(const std::function<void()>& meanwhile = {}) {
    std::this_thread::sleep_for(kSettle);
    was_incremental = false;
    return environment(options).prepare({.on_progress = [&](const Progress& progress) {
      if (!progress.text.starts_with("Copying")) return;
      was_incremental = progress.text.starts_with("Copying the changes");
      if (meanwhile) meanwhile();
    }});
  }

  /// Prepares the template, and compares it with a plain upload onto the image.
  Snapshot expect_same_as_afresh() {
    const Sandbox afresh = create({.image = options.image});
    afresh.files().upload(workspace, ".");
    Snapshot made = prepare();
    EXPECT_EQ(description(create({.from = made})), description(afresh));
    return made;
  }

  static std::string description(const Sandbox& sandbox) {
    sandbox.files().remove("ballast");
    std::string text = output_of(sandbox, {"/editor"}, {.input = "describe\n"});
    for (std::vector<std::string> folders{"."}; !folders.empty();) {
      const std::string folder = folders.back();
      folders.pop_back();
      for (const FileInfo& info : sandbox.files().list(folder)) {
        const std::string path = folder + "/" + info.name;
        text += path + " " + std::to_string(info.uid) + ":" + std::to_string(info.gid);
        // A directory of the image gets the time at which it was copied into.
        if (path != "./shared")
          text += " " + std::to_string(info.modified.time_since_epoch() / 1ns);
        text += "\n";
        if (info.type == FileType::directory) folders.push_back(path);
      }
    }
    return text;
  }

  /// Applies lines of the editor's operations to the workspace.
  void edit(const std::string& operations) const {
    run_on_host("cd " + workspace.string() + "; " + built_program("sandfork-editor"), operations);
  }

  /// Returns the sizes of the regular files in the store's layers, by their names.
  std::multimap<std::string, std::uintmax_t> stored_files() const {
    EXPECT_TRUE(eventually([&] { return processes().empty(); }));
    std::multimap<std::string, std::uintmax_t> sizes;
    // An ordinary user cannot enter the private directories of a sandbox's root.
    for (const auto& entry : fs::recursive_directory_iterator(
             in_store("layers"), fs::directory_options::skip_permission_denied)) {
      if (fs::is_regular_file(entry.symlink_status()))
        sizes.emplace(entry.path().filename(), entry.file_size());
    }
    return sizes;
  }

  fs::path workspace = scratch / "project/sandbox/workspace";
  EnvironmentOptions options{
      .provider = provider, .project = scratch / "project", .image = "stocked"};
  bool was_incremental = false;
};

TEST_F(WorkspaceCopies, OnlyWhatHasChangedIsCopied) {
  prepare();
  for (const char* operations : {"write a/b two", "append a/a more", "remove a/a"}) {
    edit(operations);
    expect_same_as_afresh();
    collect_templates(provider);
  }
  const auto stored = stored_files();
  EXPECT_EQ(stored.count("ballast"), 1U);
  EXPECT_EQ(stored.count("b"), 1U);
}

TEST_F(WorkspaceCopies, EachKindOfEditGivesWhatAFullCopyGives) {
  const std::vector<std::pair<bool, std::string>> edits{
      {false, ""},
      {true, "chmod a 5\nchmod a/a 4"},
      {true, "remove a/a\nmkdir a/a\nwrite a/a/a one"},
      {true, "remove a/a\nsymlink a/a nowhere"},
      {true, "write b one\nlink b a/b"},
      {true, "rename a c"},
      {true, "remove c"},
      {true, "write own ours"},
      {true, "append own again"},
      {false, "remove own"},
      {false, "mkdir shared"},
      {true, "write shared/own ours\nwrite shared/b one\nchmod shared 7"},
      {true, "remove shared/own\nsymlink shared/own b"},
      {false, "remove shared\nwrite own anew"},
      {false, "remove own\nsymlink own b\nmkdir shared"},
      {false, "remove own\nsymlink own c"},
      {false, "remove shared"},
      {false, "mkdir alias\nwrite alias/own ours"},
      {false, "remove alias/own"}};
  for (const auto& [is_incremental, operations] : edits) {
    SCOPED_TRACE(operations);
    edit(operations);
    expect_same_as_afresh();
    EXPECT_EQ(was_incremental, is_incremental);
  }
}

TEST_F(WorkspaceCopies, RandomEditsGiveWhatAFullCopyGives) {
  std::mt19937 random(1);  // NOLINT(*-msc32-c,*-msc51-cpp,*-random-generator-seed)
  const auto one_of = [&](const std::vector<std::string>& words) {
    return words[random() % words.size()];
  };
  const auto path = [&] {
    return one_of({"", "", "", "a/", "b/", "a/b/", "shared/"}) +
           one_of({"a", "b", "c", "a", "b", "c", "own", "shared"});
  };
  const int rounds = count_from_environment("SANDFORK_WORKSPACE_ROUNDS", 40);
  int incremental = 0;
  for (int round = 0; round < rounds && !HasFailure(); ++round) {
    std::string operations = "write round " + std::to_string(round) + "\n";
    for (int count = 0; count < 8; ++count) {
      const std::string operation = one_of({"write", "append", "mkdir", "mkdir", "link", "symlink",
                                            "chmod", "rename", "exchange", "remove"});
      operations += operation + " " + path() + " ";
      if (operation == "chmod") {
        operations += std::to_string(random() % 64) + "\n";
      } else {
        // A symlink that led somewhere would let later edits leave the paths that are meant.
        operations += (operation == "symlink" ? "none/" : "") + path() + "\n";
      }
    }
    edit(operations);
    // An upload refuses to put a file in the place of a directory, or the other way round.
    for (const char* name : {"own", "shared/own"}) {
      if (fs::is_directory(workspace / name)) fs::remove_all(workspace / name);
    }
    if (!fs::is_directory(workspace / "shared")) fs::remove(workspace / "shared");
    SCOPED_TRACE(operations);
    expect_same_as_afresh();
    incremental += static_cast<int>(was_incremental);
  }
  EXPECT_GT(incremental, rounds / 2);
}

TEST_F(WorkspaceCopies, ManyEditsDoNotKeepGrowingTheStore) {
  for (const std::size_t size : {std::size_t{1}, kBallast / 4}) {
    for (int round = 0; round < 12; ++round) {
      write_host_file(workspace / "edited", std::string(size, static_cast<char>('a' + round)));
      prepare();
      collect_templates(provider);
      const auto stored = stored_files();
      EXPECT_EQ(stored.count("ballast"), 1U);
      // The copies take at most nine layers, and twice the workspace's size.
      EXPECT_LE(stored.count("edited"), 9U);
      std::uintmax_t total = kBallast;
      for (auto [each, end] = stored.equal_range("edited"); each != end; ++each)
        total += each->second;
      EXPECT_LE(total, 2 * (kBallast + size));
      EXPECT_TRUE(was_incremental || round == 0 || size > 1);
    }
  }
}

TEST_F(WorkspaceCopies, AFileThatComesAndGoesDuringACopyStaysOutOfLaterOnes) {
  // The notice about this link comes after the copy, and before the files are listed again.
  edit("symlink away /elsewhere");
  std::this_thread::sleep_for(kSettle);
  environment(options).prepare({.on_progress = [&](const Progress& progress) {
    edit(progress.kind == Progress::Kind::step ? "write passing one" : "remove passing");
  }});
  edit("write c one");
  expect_same_as_afresh();
}

TEST_F(WorkspaceCopies, ADirectoryThatGoesDuringACopyIsNoError) {
  prepare();
  edit("write a/b one");
  EXPECT_FALSE(create({.from = prepare([&] { edit("remove a"); })}).files().exists("a"));
}

TEST_F(WorkspaceCopies, WhatTheLastCopyLacksOrLostIsCopiedAgain) {
  const auto damage_cache = [&] {
    for (const auto& entry : fs::directory_iterator(home / "cache-1/local"))
      fs::resize_file(entry, entry.file_size() / 2);
  };
  const auto delete_snapshots = [&] {
    for (const Snapshot& snapshot : provider.list_snapshots()) provider.delete_snapshot(snapshot);
  };
  options.env = {{"DROPPED", "1"}};
  prepare();
  for (const auto& change :
       std::vector<std::function<void()>>{[&] { options.env.clear(); }, damage_cache,
                                          delete_snapshots, [&] { options.image = "tiny"; }}) {
    change();
    edit("append a/a more");
    EXPECT_FALSE(create({.from = expect_same_as_afresh()}).info().env.contains("DROPPED"));
    EXPECT_FALSE(was_incremental);
  }
}

TEST_F(WorkspaceCopies, GcDropsTheCopiesOfAProjectThatIsGone) {
  prepare();
  edit("append a/a more");
  prepare();
  fs::remove_all(options.project);
  collect_templates(provider);
  EXPECT_THAT(provider.list_snapshots(), IsEmpty());
}

TEST_F(WorkspaceCopies, AProviderThatCannotUploadChangesGetsAFullCopy) {
  options.provider = Provider(std::make_shared<WholeUploads>(provider));
  prepare();
  edit("remove a/a\nwrite b one");
  expect_same_as_afresh();
}

}  // namespace
}  // namespace sandfork::test
