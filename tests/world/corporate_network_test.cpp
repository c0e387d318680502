// Tests a host on a company's network: behind a proxy, or with certificates of its own.
#include "world/world.hpp"

namespace sandfork::test {
namespace {

using CorporateNetwork = World;

constexpr const char* kProxy = "http://someone:password@198.51.100.11:3128";

TEST_F(CorporateNetwork, ConnectionsGoThroughTheProxyByName) {
  set_variable("HTTPS_PROXY", kProxy);
  set_variable("NO_PROXY", "nonsense/, .one.test,2001:db8::/32");
  const Sandbox sandbox = create({.network = {{NetworkMode::allow_all, {}, {"fronted.test"}}}});
  EXPECT_EQ(get(sandbox, "-k https://proxied.test"), "198.51.100.11");
  EXPECT_EQ(get(sandbox, "proxied.test"), "198.51.100.11");  // The proxy refuses a tunnel here.
  EXPECT_EQ(get(sandbox, "-k https://silent.test"), "198.51.100.11");
  EXPECT_EQ(output_of(sandbox, {"bash", "-c", "head -1 </dev/tcp/two.test/25"}), "hello\n");
  EXPECT_THAT(log("proxy.log"), testing::AllOf(HasSubstr("CONNECT proxied.test:443"),
                                               HasSubstr("CONNECT two.test:25")));

  for (const char* direct : {"one.test", "a.one.test", "six.test:8080", "[2001:db8::10]"})
    EXPECT_NE(get(sandbox, direct), "failed") << direct;
  for (const char* target : {"-k https://private.test", "-k https://fronted.test", "two.test:8080"})
    EXPECT_EQ(get(sandbox, target), "failed") << target;
  EXPECT_THAT(log("proxy.log"), Not(testing::ContainsRegex("one.test|private|fronted")));
  EXPECT_THAT(refusals(sandbox).back(),
              testing::ContainsRegex("two.test:8080 the host's proxy: .*403"));
  EXPECT_THAT(output_of(sandbox, "env"), Not(HasSubstr("password")));
}

TEST_F(CorporateNetwork, PlainHttpAndTheBrokerUseItToo) {
  set_variable("https_proxy", kProxy);
  set_variable("http_proxy", kProxy);
  set_variable("SSL_CERT_FILE", file("ca.pem"));
  set_variable("API_KEY", "sk-world-0123456789abcdef");
  const Sandbox sandbox = create({.network = {{.allow = {"proxied.test"}}},
                                  .secrets = {{{"API_KEY", "https://proxied.test"}}}});
  EXPECT_EQ(get(sandbox, "proxied.test/plain --next -d ,body proxied.test/echo"),
            "198.51.100.11,body");
  EXPECT_EQ(get(sandbox, "-H 'Host: one.test' proxied.test"), "failed");
  EXPECT_EQ(get(sandbox, "-H \"x-api-key: $API_KEY\" $API_KEY_URL/guarded"), "welcome");
  EXPECT_THAT(log("proxy.log"), testing::AllOf(HasSubstr("GET http://proxied.test/plain"),
                                               HasSubstr("CONNECT proxied.test:443")));
}

TEST_F(CorporateNetwork, AProxyThatCannotBeUsedIsNotGoneAround) {
  for (const char* proxy :
       {"http://198.51.100.11:1", "unknown.test:3128", "http://someone:wrong@198.51.100.11:3128"}) {
    set_variable("HTTPS_PROXY", proxy);
    const Sandbox sandbox = create();
    EXPECT_EQ(get(sandbox, "-k https://one.test"), "failed");
    EXPECT_THAT(refusals(sandbox), ElementsAre(testing::AllOf(HasSubstr("the host's proxy"),
                                                              Not(HasSubstr("wrong")))));
    EXPECT_TRUE(sandbox.network().status().refused.at(0).is_outage);
  }
}

TEST_F(CorporateNetwork, AProxysPasswordIsNeverRepeated) {
  const Sandbox stopped = create({.secrets = {{{"HOME", "https://one.test"}}}});
  stopped.stop();
  for (const char* proxy :
       {"http://me:hush#1@two.test:3128", "https://me:hush@two.test:3128", "me:hush@1@two.test"}) {
    set_variable("HTTPS_PROXY", proxy);
    EXPECT_THAT([] { create(); }, testing::ThrowsMessage<Error>(testing::AllOf(
                                      HasSubstr("HTTPS_PROXY"), Not(HasSubstr("hush")))));
    EXPECT_TRUE(create({.network = NetworkPolicy{}}).run("true").ok());
  }
  set_variable("HTTPS_PROXY", "http://me:hush#1@two.test:3128");
  stopped.start();
  EXPECT_THAT(get(stopped, "$HOME_URL"),
              testing::AllOf(HasSubstr("malformed"), Not(HasSubstr("hush"))));
  EXPECT_THAT(refusals(stopped),
              ElementsAre(testing::AllOf(HasSubstr("the broker"), Not(HasSubstr("hush")))));
}

TEST_F(CorporateNetwork, ATemplateKeepsNoneOfTheHostsCertificates) {
  set_variable("SSL_CERT_FILE", file("ca.pem"));
  const TempDir project;
  const std::string fetch = "curl -f https://one.test/";
  EnvironmentOptions options{.provider = local(),
                             .project = project.path(),
                             .prepare = {fetch, "sudo update-ca-certificates && " + fetch, fetch},
                             .prepare_network = NetworkPolicy{.allow = {"one.test"}},
                             .trust_host_ca = true};
  const std::string traces =
      "env | grep -E 'CERT|_CA'; cat /etc/ssl/certs/ca-certificates.crt | sha256sum; "
      "sudo find /etc/ssl /etc/sudoers.d /usr/local/share -name 'sandfork-host*'";
  const std::string untouched = output_of(create(), traces);
  for (; !options.prepare.empty(); options.prepare.pop_back()) {
    const Sandbox plain = create({.from = environment(options).prepare()});
    EXPECT_EQ(output_of(plain, traces), untouched);
    EXPECT_EQ(get(plain, "https://one.test/"), "failed");
  }

  options.prepare = {fetch};
  for (const bool trusts : {true, false}) {
    options.trust_host_ca = trusts;
    const Sandbox session = environment(options).open("certificates");
    EXPECT_EQ(session.run(fetch).ok(), trusts);
    session.destroy();
  }
}

TEST_F(CorporateNetwork, EachToolTrustsTheHostsCertificatesOnlyWhenAsked) {
  // The file is as people save it: with a comment, its private key, and Windows' line ends.
  const TempDir dir;
  run_on_host(
      "{ echo '# ours'; cat $WORLD/ca.pem; openssl genpkey -algorithm ed25519; } | sed 's/$/\\r/' "
      ">" +
      (dir / "ca.pem").string());
  set_variable("SSL_CERT_FILE", dir / "ca.pem");
  const std::string tools = R"(
    url=https://one.test/$1
    curl $url/curl
    git ls-remote $url/git
    npm view --fetch-retries 0 --no-update-notifier --registry $url/npm x
    sudo npm view --fetch-retries 0 --no-update-notifier --registry $url/sudo-npm x
    pip download --retries 0 --disable-pip-version-check --index-url $url/pip x
    UV_HTTP_RETRIES=0 ./uv pip install --target t --index-url $url/uv x
    sudo /usr/lib/apt/apt-helper -o Acquire::Retries=0 download-file $url/apt /tmp/file
    sudo update-ca-certificates --fresh && curl $url/updated)";
  const auto try_tools = [&](const Sandbox& sandbox, const std::string& mark) {
    sandbox.files().upload(file("uv"), "uv");
    sandbox.run({"sh", "-c", tools, "sh", mark});
  };
  try_tools(create(), "plain");
  EXPECT_EQ(log("requests.log"), "");

  const Sandbox trusting = create({.trust_host_ca = true});
  EXPECT_FALSE(
      trusting.run("grep -r PRIVATE /etc/ssl/certs /usr/local/share/ca-certificates").ok());
  set_variable("SANDFORK_TRUST_HOST_CA", "1");
  const auto forks = trusting.fork();
  EXPECT_THAT(forks.at(0).diff(), IsEmpty());
  try_tools(forks.at(0), "trusting");
  for (const std::string tool : {"curl", "git", "npm", "sudo-npm", "pip", "uv", "apt", "updated"})
    EXPECT_THAT(log("requests.log"), HasSubstr("/trusting/" + tool));

  set_variable("SSL_CERT_FILE", dir / "missing");
  EXPECT_FAILS(not_found, "SSL_CERT_FILE", create());
  set_variable("SSL_CERT_FILE", file("hosts"));
  EXPECT_FAILS(invalid_input, "no PEM certificate", create());
  set_variable("SANDFORK_TRUST_HOST_CA", "0");
  EXPECT_FAILS(invalid_input, "SSL_CERT_FILE",
               create({.secrets = {{{"PATH", "https://one.test"}}}}));
}

}  // namespace
}  // namespace sandfork::test
