// The stored JSON of an attempt is derived from the API's description. These tests pin its keys and
// values, so that a change to the description cannot alter the format by accident.
#include <gtest/gtest.h>

#include "evals/attempt/attempt_record.hpp"

namespace sandfork::test {
namespace {

/// A `result.json` in which every key has a value that is not its default.
Json full_stored_attempt() {
  const Json usage = Json::parse(R"({
    "input_tokens": 1, "output_tokens": 2, "cache_read_tokens": 3, "cache_creation_tokens": 4,
    "reasoning_tokens": 5, "requests": 6, "cost_usd": 0.5})");
  const Json turn = Json::parse(R"({
    "status": "failed", "duration_ms": 1.25, "scripted": true, "timed_out": true,
    "ended_by": "memory", "retry_after_ms": 7, "stderr": "err", "snapshot": "snap", "state": "s"})");
  const Json attempt = Json::parse(R"({
    "format": 2, "run": "r", "experiment": "x", "eval": "e", "attempt": 3, "agent": "a",
    "model": "m", "scripted": true, "verdict": "failed", "reason": "why", "score": 0.25,
    "started_ms": 1700000000000.5, "duration_ms": 2.5, "workspace": "/w", "provider": "local",
    "changes": [{"path": "p", "kind": "deleted", "type": "symlink"}], "base": "b",
    "skills_installed": ["i"], "skills_loaded": ["l"], "regradable": true, "ended_by": "gave_up",
    "checks": [{"label": "c", "verdict": "passed", "score": 0.75, "weight": 2.0, "reason": "so",
                "question": "q", "outside_changes": ["/o"]}],
    "limits": {"cpus": 0.5, "memory": 8, "disk": 9, "pids": 10}, "left_out_of_patch": "big",
    "flags": ["f"], "retried": ["outage"], "early_exit": true, "earlier_verdict": "ungraded",
    "continued_from": "from", "continued_attempt": "r/x/e/1", "digests": {"turns": "d"}})");
  return attempt.with({{"usage", usage},
                       {"judge_usage", usage.with({{"requests", 11}})},
                       {"retried_usage", usage.with({{"requests", 12}})},
                       {"turns", Json::array({turn.with({{"usage", usage}})})}});
}

TEST(StoredJson, AFullAttemptIsWrittenAsItWasRead) {
  const Json stored = full_stored_attempt();
  EXPECT_EQ(evals::to_json(evals::attempt_from_json(stored)).pretty(), stored.pretty());
}

TEST(StoredJson, OnlySomeEmptyTextsAreNull) {
  const Json stored = evals::to_json(Attempt{.turns = {{}}, .checks = {{}}});
  for (const char* key : {"model", "reason", "workspace", "provider", "base", "ended_by",
                          "left_out_of_patch", "continued_from", "continued_attempt"})
    EXPECT_TRUE(stored[key].is_null()) << key;
  EXPECT_EQ(stored["agent"], Json(""));
  EXPECT_EQ(stored["turns"].items().at(0)["state"], Json(""));
  EXPECT_EQ(stored["checks"].items().at(0)["reason"], Json(""));
}

TEST(StoredJson, UnknownNamesAreNotReadAsSuccess) {
  const Attempt attempt = evals::attempt_from_json(
      Json::parse(R"({"verdict": "new", "earlier_verdict": "new", "turns": [{"status": "new"}]})"));
  EXPECT_EQ(attempt.verdict, Verdict::errored);
  EXPECT_EQ(attempt.earlier_verdict, std::nullopt);
  EXPECT_EQ(attempt.turns.at(0).status, TurnStatus::errored);
}

TEST(StoredJson, ATimeoutInFormat1BecomesAnEnding) {
  const Attempt attempt = evals::attempt_from_json(
      Json::parse(R"({"format": 1, "turns": [{"timed_out": true, "snapshot": "snap"}]})"));
  EXPECT_EQ(attempt.turns.at(0).ended_by, Ending::time);
  EXPECT_EQ(attempt.ended_by, Ending::time);
  EXPECT_TRUE(attempt.is_regradable);
}

}  // namespace
}  // namespace sandfork::test
