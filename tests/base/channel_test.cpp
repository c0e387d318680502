// Tests the encoding of messages, its compatibility between releases, and channels.
#include "base/ipc/channel.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "base/ipc/tree_stream.hpp"
#include "base/sys/remove_tree.hpp"
#include "exec/workers/protocol.hpp"
#include "support/support.hpp"

namespace sandfork::test {
namespace {

class Channels : public testing::Test {
 protected:
  void SetUp() override {
    auto [one, other] = make_socket_pair();
    sender = Channel(std::move(one));
    receiver = Channel(std::move(other));
  }

  Channel sender;
  Channel receiver;
};

RC_GTEST_PROP(Wire, MessagesSurviveAndTheirPrefixesAreRefused,
              (const std::vector<std::string>& argv, const Env& env, bool on_terminal)) {
  exec::Execute sent{.argv = argv, .env = env};
  if (on_terminal) sent.terminal = {1, 2};
  std::string bytes = wire::encode(sent);

  const auto got = Frame(exec::Execute::kType, bytes).as<exec::Execute>();
  RC_ASSERT(got.argv == argv && got.env == env && got.terminal.has_value() == on_terminal);
  bytes.resize(*rc::gen::inRange<std::size_t>(0, bytes.size()));
  RC_ASSERT_THROWS_AS(Frame(exec::Execute::kType, bytes).as<exec::Execute>(), Error);
}

// These three are one message, as three successive releases would define it.
struct GreetingV1 {
  static constexpr std::uint32_t kType = 9000;
  std::string text{};
  std::int32_t count = 0;
  static auto fields(auto& m) { return std::tie(m.text, m.count); }
};
struct GreetingV2 : GreetingV1 {
  std::optional<std::int32_t> limit = 7;
  static auto added_fields(auto& m) { return std::tie(m.limit); }
};
struct GreetingV3 : GreetingV2 {
  std::vector<std::string> names{"default"};
  static auto added_fields(auto& m) { return std::tie(m.limit, m.names); }
};

RC_GTEST_PROP(Wire, AddedFieldsCrossReleasesInBothDirections,
              (const std::string& text, std::int32_t count,
               const std::vector<std::string>& names)) {
  const GreetingV3 defaults;
  GreetingV3 sent{{{text, count}}};
  sent.limit =
      *rc::gen::element(defaults.limit, std::optional<std::int32_t>(), std::optional(count));
  if (*rc::gen::arbitrary<bool>()) sent.names = names;
  const std::string bytes = wire::encode(sent);

  const auto same = wire::decode<GreetingV3>(bytes);
  RC_ASSERT(same.text == text && same.limit == sent.limit && same.names == sent.names);
  const auto older = wire::decode<GreetingV2>(bytes);
  RC_ASSERT(older.count == count && older.limit == sent.limit);
  const auto oldest = wire::decode<GreetingV1>(bytes);
  RC_ASSERT(oldest.text == text && oldest.count == count);

  const auto from_older = wire::decode<GreetingV3>(wire::encode(older));
  RC_ASSERT(from_older.limit == sent.limit && from_older.names == defaults.names);
  const std::string required = wire::encode(oldest);
  const auto from_oldest = wire::decode<GreetingV3>(required);
  RC_ASSERT(from_oldest.limit == defaults.limit && from_oldest.names == defaults.names);

  // A reader that refuses extra bytes gets none, unless an added field is in use.
  RC_ASSERT((bytes == required) == (sent.limit == defaults.limit && sent.names == defaults.names));
  const std::string cut = bytes.substr(0, *rc::gen::inRange<std::size_t>(0, required.size()));
  RC_ASSERT_THROWS_AS(wire::decode<GreetingV3>(cut), Error);
}

TEST(Wire, AnAddedFieldThatIsCutShortIsRefused) {
  std::string bytes = wire::encode(GreetingV2{{}, 8});
  bytes.pop_back();
  EXPECT_FAILS(internal, "malformed", wire::decode<GreetingV2>(bytes));
}

TEST_F(Channels, LeavingOffAddedFieldsKeepsQueuedMessagesApart) {
  sender.queue(GreetingV3{{{"first"}}});
  sender.send(GreetingV3{{{"second"}, 8}});
  EXPECT_EQ(receiver.expect<GreetingV3>().limit, 7);
  EXPECT_EQ(receiver.expect<GreetingV1>().text, "second");
}

TEST_F(Channels, AnOversizedFrameIsRefusedBeforeItArrives) {
  write_all(sender.fd(), "\3\0\0\0\xff\xff\xff\x7f"s, "");
  EXPECT_FAILS(internal, "malformed", receiver.receive());
}

TEST_F(Channels, AFailureArrivesAsOneSafeLine) {
  sender.send(Failure{not_found, "two\nlines\x1b"});
  EXPECT_FAILS(not_found, "two\\nlines\\x1b", receiver.expect<Done>());
}

TEST_F(Channels, SendingToAPeerThatFailedGivesItsReason) {
  receiver.send(Failure{exhausted, "disk full"});
  receiver = {};
  EXPECT_FAILS(exhausted, "disk full", sender.send(Done{}));
  EXPECT_THROW(sender.send(Done{}), Hangup);
}

TEST_F(Channels, AHostileTreeCannotNameAnythingOutside) {
  using enum TreeEntry::Kind;
  const TempDir host;
  write_host_file(host / "secret", "the host's");
  const std::vector<std::vector<TreeEntry>> attacks{
      {{.kind = file, .name = "../escaped"}},
      {{.kind = directory, .name = ".."}},
      {{.kind = hard_link, .name = "stolen", .target = "../secret"}},
      {{.kind = hard_link, .name = "stolen", .target = host / "secret"}},
      {{.kind = symlink, .name = "up", .target = ".."},
       {.kind = hard_link, .name = "stolen", .target = "up/secret"}},
      {{.kind = symlink, .name = "up", .target = ".."}, {.kind = directory, .name = "up"}},
  };
  for (const auto& entries : attacks) {
    SetUp();
    sender.send(TreeEntry{.kind = directory, .mode = 0755});
    for (const TreeEntry& entry : entries) sender.send(entry);
    for (int ends = 0; ends < 2; ++ends) sender.send(TreeEnd{});
    EXPECT_THROW(receive_tree(receiver, host / "out", {}), Error) << entries.back().name;
    EXPECT_FALSE(fs::exists(host / "escaped"));
    EXPECT_EQ(fs::hard_link_count(host / "secret"), 1U);
  }
}

TEST_F(Channels, ADownloadRemovesNothingAndChangesNoDirectoryThatWasThere) {
  using enum TreeEntry::Kind;
  const TempDir host;
  write_host_file(host / "dir/kept", "");
  for (const TreeEntry::Kind kind : {removal, updated_directory}) {
    SetUp();
    sender.send(TreeEntry{.kind = directory, .mode = 0755});
    sender.send(TreeEntry{.kind = kind, .name = "dir", .mode = 0700});
    for (int ends = 0; ends < 2; ++ends) sender.send(TreeEnd{});
    EXPECT_FAILS(internal, "malformed", receive_tree(receiver, host.path(), {}));
  }
  EXPECT_TRUE(fs::exists(host / "dir/kept"));
}

TEST(RemoveTree, GoesDeeperThanAnyPathOrDescriptorLimit) {
  const TempDir host;
  Fd dir = open_dir(AT_FDCWD, host.path());
  for (int depth = 0; depth < 3000; ++depth) dir = make_dirs(dir.get(), "deep");
  dir.reset();
  remove_tree(open_dir(AT_FDCWD, host.path()).get(), "deep");
  EXPECT_TRUE(fs::is_empty(host.path()));
}

}  // namespace
}  // namespace sandfork::test
