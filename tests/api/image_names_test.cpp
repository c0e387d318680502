// How images are named: in references, and in Dockerfiles.
#include <rapidcheck.h>

#include "api/values/dockerfile.hpp"
#include "api/values/image_name.hpp"
#include "base/text/strings.hpp"
#include "support/support.hpp"

namespace sandfork::test {
namespace {

TEST(ImageNames, MeanWhatTheyMeanToDocker) {
  const std::vector<std::array<std::string, 3>> names{
      {"node:24-slim", "docker.io/library/node:24-slim", "node:24-slim"},
      {"index.docker.io/library/node:latest", "docker.io/library/node:latest", "node"},
      {"team/app", "docker.io/team/app:latest", "team/app"},
      {"localhost/app", "localhost/app:latest", "localhost/app"},
      {"host:5000/library/app:1", "host:5000/library/app:1", "host:5000/library/app:1"},
      {"ghcr.io/a/b:1@sha256:00", "ghcr.io/a/b@sha256:00", "ghcr.io/a/b@sha256:00"},
      {"my.image:5000", "docker.io/library/my.image:5000", "my.image:5000"}};
  for (const auto& [given, full, shortest] : names) {
    EXPECT_EQ(RemoteImage::parse(given).text(), full);
    EXPECT_EQ(short_image_name(given), shortest);
  }
}

TEST(ImageNames, TheShortOneIsTheSameImage) {
  EXPECT_TRUE(rc::check([] {
    const auto part = rc::gen::element("docker.io"s, "library"s, "localhost"s, "a.b"s, "app"s);
    const std::string name = join(*rc::gen::nonEmpty(rc::gen::resize(
                                      4, rc::gen::container<std::vector<std::string>>(part))),
                                  "/") +
                             *rc::gen::element(""s, ":latest"s, ":1"s, ":1@sha256:00"s);
    RC_ASSERT(RemoteImage::parse(short_image_name(name)).text() == RemoteImage::parse(name).text());
  }));
}

std::string marked(const std::string& dockerfile) {
  return replace_images(
      dockerfile, [](const std::string& name) { return "<" + name + ">"; }, "BEGIN\n");
}

TEST(Dockerfiles, EveryImageIsFoundAndNothingElseChanges) {
  const std::string dockerfile = R"(# FROM comment
ARG BASE="node" EMPTY=
ARG TAG=${EMPTY:-24}-slim
from --platform=$BUILDPLATFORM \
  # between
  $BASE:${TAG} as Build
RUN --mount=type=bind,from=tools:1,target=/t  echo  "a  b" --from=no
RUN python3 <<'END'
from os import path
END
FROM build
COPY --from=0 a b
VOLUME /data
COPY --link --from=BUILD a b
COPY --chown=1:1 --from=ghcr.io/a/b:1 ["a", "b"]
FROM scratch)";
  const std::string expected = R"(# FROM comment
ARG BASE="node" EMPTY=
ARG TAG=${EMPTY:-24}-slim
FROM <node:24-slim> AS build
BEGIN
RUN --mount=type=bind,from=<tools:1>,target=/t echo  "a  b" --from=no
RUN python3 <<'END'
from os import path
END
FROM build
BEGIN
COPY --from=0 a b
COPY --from=build a b
COPY --chown=1:1 --from=<ghcr.io/a/b:1> ["a", "b"]
VOLUME /data
FROM scratch
BEGIN
)";
  EXPECT_EQ(marked(dockerfile), expected);
  EXPECT_EQ(marked("\xEF\xBB\xBF" + replace_all(dockerfile, "\n", "\r\n")), expected);
}

TEST(Dockerfiles, AMistakeIsNamed) {
  EXPECT_FAILS(invalid_input, "has no FROM", marked("RUN true"));
  EXPECT_FAILS(invalid_input, "FROM IMAGE AS NAME", marked("FROM a b"));
  EXPECT_FAILS(invalid_input, "with a default", marked("ARG A\nFROM $A"));
  EXPECT_FAILS(invalid_input, "linux/s390x", marked("FROM --platform=linux/s390x a"));
  EXPECT_FAILS(invalid_input, "UTF-8",
               marked("\xFF\xFE"
                      "F\0R\0"s));
}

}  // namespace
}  // namespace sandfork::test
