// The JSON that is derived from the description of a record, and what an error says is missing.
#include <gtest/gtest.h>

#include "api/description/record_json.hpp"
#include "api/state.hpp"
#include "base/errors.hpp"

namespace sandfork::test {
namespace {

using description::record_json;

TEST(RecordJson, GivesDurationsInMillisecondsAndUnsetValuesAsNull) {
  EXPECT_EQ(record_json(Limits{.cpus = 0.5, .ttl = std::chrono::seconds(2)}).dump(),
            R"({"cpus":0.5,"disk":null,"memory":null,"pids":null,"ttl_ms":2000})");
}

TEST(RecordJson, MakesNullOnlyTheEmptyFieldsThatAskForIt) {
  const Json json = record_json(Refusal{.protocol = "dns"});
  EXPECT_TRUE(json["port"].is_null());
  EXPECT_EQ(json["count"], Json(0));
  EXPECT_EQ(json["host"], Json(""));
  EXPECT_EQ(json["last"], Json("1970-01-01T00:00:00Z"));
}

TEST(RecordJson, KeepsTheCommandLinesKeysAndLeavesOutTheVariables) {
  const Json json = record_json(SandboxInfo{.from = "earlier", .env = {{"KEY", "hidden"}}});
  EXPECT_EQ(json["from"], Json("earlier"));
  EXPECT_FALSE(json.mentions("hidden"));
}

TEST(Errors, KeepTheirDetailWhenTheyAreAnnotated) {
  const auto detail_after = [](int number) {
    try {
      annotated("local", "files.read",
                [&] { trying_to("read", [&] { fail_errno("open", "a", number); }); });
    } catch (const Error& error) {
      return error.detail();
    }
    return ErrorDetail::missing_account;
  };
  EXPECT_EQ(detail_after(ENOENT), ErrorDetail::missing_path);
  EXPECT_EQ(detail_after(ESRCH), ErrorDetail::none);
}

}  // namespace
}  // namespace sandfork::test
