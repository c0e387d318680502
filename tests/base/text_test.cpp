// Tests the helpers for text, paths and ids.
#include <algorithm>

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "base/ids.hpp"
#include "base/sys/files.hpp"
#include "base/text/strings.hpp"

namespace sandfork {
namespace {

TEST(Text, PrintableKeepsTextAndEscapesTheRest) {
  EXPECT_EQ(printable("caf\xc3\xa9 \xf0\x9f\x8d\xb4"), "caf\xc3\xa9 \xf0\x9f\x8d\xb4");
  EXPECT_EQ(printable("a\n\x1b[2J\xff\xc2\x9b"), "a\\n\\x1b[2J\\xff\\xc2\\x9b");
}

TEST(Text, Utf8IsStrict) {
  for (const char* bad : {"\xc0\x80", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xe2\x82", "\x80"}) {
    EXPECT_FALSE(is_utf8(bad)) << printable(bad);
  }
}

RC_GTEST_PROP(Text, AnyBytesBecomeOneSafeLine, (const std::string& bytes)) {
  const std::string text = printable(bytes);
  RC_ASSERT(is_utf8(text));
  RC_ASSERT(std::ranges::none_of(text, [](unsigned char c) { return c < 0x20 || c == 0x7f; }));
  RC_ASSERT(printable(text) == text);
}

TEST(Text, NumbersAreDigitsAndNothingElse) {
  EXPECT_EQ(parse_number<int>("42"), 42);
  for (const char* bad : {"", "-1", "+1", " 1", "1 ", "0x1", "99999999999"}) {
    EXPECT_EQ(parse_number<int>(bad), std::nullopt) << bad;
  }
}

TEST(Paths, SplitAtTheLastComponent) {
  const auto parts = [](const char* path) {
    const auto [parent, leaf] = split_path(path);
    return parent + "|" + leaf;
  };
  EXPECT_EQ(parts("/a/b//"), "/a|b");
  EXPECT_EQ(parts("/a"), "/|a");
  EXPECT_EQ(parts("a"), ".|a");
  EXPECT_EQ(parts("//"), "/|.");
}

TEST(Ids, AreToldFromNames) {
  EXPECT_TRUE(is_id(random_id("sb")));
  for (const char* name : {"sb-1", "snap-0123456789abcdeg", "-0123456789abcdef", "box"}) {
    EXPECT_FALSE(is_id(name)) << name;
  }
}

}  // namespace
}  // namespace sandfork
