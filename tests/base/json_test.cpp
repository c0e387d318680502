// Tests the limits on the depth and the size of JSON documents.
#include "base/json/json.hpp"

#include <rapidcheck.h>

#include "support/support.hpp"

namespace sandfork::test {
namespace {

TEST(JsonLimits, WhatIsTooDeepOrHasTooManyValuesIsRefusedByName) {
  const auto nested = [](std::size_t depth) {
    return std::string(depth, '[') + std::string(depth, ']');
  };
  EXPECT_TRUE(Json::parse(nested(128)).is_array());
  EXPECT_TRUE(Json::parse(nested(129)).is_null());
  EXPECT_THAT(Json::problem_in(nested(129)), HasSubstr("128 deep"));

  const std::string four_values = R"({"a": [1, "[{,"]})";
  EXPECT_TRUE(Json::parse(four_values, 4).is_object());
  EXPECT_TRUE(Json::parse(four_values, 3).is_null());
  std::string dense = "[";
  for (std::size_t count = 0; count < Json::kMostValues; ++count) dense += "0,";
  dense += "0]";
  EXPECT_TRUE(Json::parse(dense).is_null());
  EXPECT_THAT(Json::problem_in(dense), HasSubstr("1000000 values"));
}

TEST(JsonLimits, NoStringChangesADocumentsShape) {
  EXPECT_TRUE(rc::check([] {
    const auto texts = *rc::gen::nonEmpty(rc::gen::container<std::vector<std::string>>(
        rc::gen::container<std::string>(rc::gen::element('"', '\\', '[', '}', ',', '\n'))));
    const Json::Shape shape = Json::shape_of(Json(texts).dump());
    RC_ASSERT(shape.values == texts.size() + 1);
    RC_ASSERT(shape.depth == 1U);
  }));
}

TEST(JsonLimits, ManyLineEndsAreStillWhiteSpaceOnlyOutsideStrings) {
  const std::string blank(5000, '\n');
  EXPECT_EQ(Json::parse("[" + blank + "1]"), Json::array({1}));
  EXPECT_TRUE(Json::parse("[" + blank + "\"\n\"]").is_null());
}

}  // namespace
}  // namespace sandfork::test
