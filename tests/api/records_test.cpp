// Tests the stored form of records, and how options become a sandbox's record.
#include "api/records/records.hpp"

#include "base/text/strings.hpp"
#include "support/support.hpp"

namespace sandfork::test {
namespace {

// These texts are what format 2 wrote. Never edit them.
constexpr const char* kStoredSandbox =
    R"({"created":1700000000123456789,"durable":true,"exposed":[{"any_user":true,"host_port":2,)"
    R"("port":1}],"format":2,"from":"f","id":"a","idle":5,"labels":{"k":"v"},"name":"n","owner")"
    R"(:{"boot":"b","pid":2,"started":3},"settings":{"cwd":"/w","env":{"A":"1","H":"secret"},"h)"
    R"(ost_env":{"H":"${H}"},"host_ports":[80,[1,2]],"image":"i","image_env":{"A":"1"},"limits")"
    R"(:{"cpus":0.5,"disk":null,"memory":7,"pids":8,"ttl":9},"network":{"allow":["a"],"deny":[")"
    R"(d"],"mode":"allow-all"},"rename_assist":false,"secrets":[{"url":"https://k","variable":")"
    R"(K"},{"header":"X","url":"https://l","variable":"L"}],"trusts_host_ca":true,"user":"u"}})"
    "\n";
constexpr const char* kStoredSnapshot =
    R"({"created":-5,"format":2,"id":"a","name":"template-1","owner":null,"settings":{"cwd":"/w)"
    R"(","env":{"A":"1"},"host_env":{"H":"${H}"},"host_ports":[80,[1,2]],"image":"i","image_env)"
    R"(":{"A":"1"},"limits":{"cpus":0.5,"disk":null,"memory":7,"pids":8,"ttl":9},"network":{"al)"
    R"(low":["a"],"deny":["d"],"mode":"allow-all"},"rename_assist":false,"secrets":[{"url":"htt)"
    R"(ps://k","variable":"K"},{"header":"X","url":"https://l","variable":"L"}],"trusts_host_ca)"
    R"(":false,"user":"u"},"source":"s"})"
    "\n";
constexpr const char* kStoredImage =
    R"({"created":5,"digest":"d","entrypoint":["e"],"env":{"A":"1"},"format":2,"id":"a","is_cac)"
    R"(hed":true,"name":"n","oci_config":"{}","origin":"pulled","recipe":"r","size":9,"user":"u)"
    R"(","working_dir":"/w"})"
    "\n";

template <class Record>
std::string rewritten_record(const std::string& text) {
  return records::to_text(records::from_text<Record>(text, "it"));
}

records::SandboxRecord stored_sandbox() {
  return records::from_text<records::SandboxRecord>(kStoredSandbox, "it");
}

/// Format 3 changed only how layers are stored.
std::string in_current_format(const std::string& text) {
  return replace_all(text, R"("format":2)", R"("format":3)");
}

TEST(StoredRecords, AreWrittenBackByteForByte) {
  EXPECT_EQ(rewritten_record<records::SandboxRecord>(kStoredSandbox),
            in_current_format(kStoredSandbox));
  EXPECT_EQ(rewritten_record<records::SnapshotRecord>(kStoredSnapshot),
            in_current_format(kStoredSnapshot));
  EXPECT_EQ(rewritten_record<records::ImageRecord>(kStoredImage), in_current_format(kStoredImage));
}

TEST(StoredRecords, ASnapshotKeepsNoValueOfTheHost) {
  const records::SnapshotRecord snapshot{"a", "template-1", Time(-5ns), "s",
                                         stored_sandbox().settings};
  EXPECT_EQ(records::to_text(snapshot), in_current_format(kStoredSnapshot));
}

TEST(StoredRecords, MissingFieldsDefaultAndUnknownOnesAreIgnored) {
  const auto record = records::from_text<records::SandboxRecord>(
      R"({"format":2,"id":"a","later":[1],"settings":{}})", "it");
  EXPECT_TRUE(record.settings.rename_assist);
  EXPECT_EQ(record.settings.network.mode, NetworkMode::deny_all);
}

TEST(StoredRecords, DamageNamesTheField) {
  const std::vector<std::array<std::string, 3>> edits{
      {"'id'", R"("id":"a",)", ""},
      {"'durable'", R"("durable":true)", R"("durable":1)"},
      {"'cwd'", R"("/w")", "null"},
      {"'labels'", R"("v")", "[]"},
      {"'host_ports'", "[80,", "[65536,"},
      {"'host_ports'", "[1,2]", "[1]"},
      {"'memory'", R"("memory":7)", R"("memory":-7)"},
      {"'pids'", R"("pids":8,)", ""},
      {"'cpus'", "0.5", R"("half")"},
      {"'deny'", R"(["d"])", R"("d")"},
      {"'owner'", R"({"boot":"b","pid":2,"started":3})", "2"}};
  for (const auto& edit : edits) {
    const std::string text = replace_all(kStoredSandbox, edit[1], edit[2]);
    EXPECT_FAILS(damaged, edit[0], rewritten_record<records::SandboxRecord>(text));
  }
}

TEST(StoredRecords, OptionsOverrideOnlyWhatTheySet) {
  const CreateOptions options{.image = "other",
                              .name = "box",
                              .env = {{"H", "given"}},
                              .host_ports = {{9, 3}},
                              .limits = {.memory = 11},
                              .durable = true,
                              .idle = 1s};
  const SandboxInfo info = records::to_info(
      records::new_sandbox_record("id", "snap", stored_sandbox().settings, options),
      SandboxStatus::paused);
  EXPECT_EQ(std::tie(info.id, info.from, info.name), std::tuple("id"s, "snap"s, "box"s));
  EXPECT_EQ(std::tie(info.image, info.cwd, info.user), std::tuple("i"s, "/w"s, "u"s));
  EXPECT_EQ(info.env.at("A") + info.env.at("H"), "1given");
  EXPECT_THAT(info.host_env, IsEmpty());
  EXPECT_THAT(info.host_ports, ElementsAre(HostPort(3), HostPort(9)));
  EXPECT_TRUE(info.limits.memory == 11U && info.limits.pids == 8U);
  EXPECT_TRUE(info.durable && !info.rename_assist && info.idle == 1s);
}

}  // namespace
}  // namespace sandfork::test
