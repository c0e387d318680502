// Finds and replaces the image references in a Dockerfile. The builder interprets the rest.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include <sandfork/types.hpp>

namespace sandfork {

/// Expands `$NAME` and `${NAME}` as a Dockerfile does. Returns nothing if the result exceeds 4096
/// bytes.
std::optional<std::string> with_variables(std::string text, const Env& variables);

std::string read_dockerfile(const std::filesystem::path& context);

/// Returns the text with each image of a `FROM`, `--from` or `--mount` replaced. `replace` gets the
/// reference with its `ARG`s expanded. Each stage then begins with `prologue`. A few constructs
/// that buildah reads differently from Docker are rewritten.
std::string replace_images(std::string_view dockerfile,
                           const std::function<std::string(const std::string&)>& replace,
                           const std::string& prologue = "");

}  // namespace sandfork
