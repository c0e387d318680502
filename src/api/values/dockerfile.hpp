// The images that a Dockerfile names. The rest of it is the builder's to understand.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include <sandfork/types.hpp>

namespace sandfork {

/// Fills in `$NAME` and `${NAME}` as a Dockerfile does. Returns nothing if that makes it longer
/// than 4096 bytes.
std::optional<std::string> with_variables(std::string text, const Env& variables);

std::string read_dockerfile(const std::filesystem::path& context);

/// Returns the text with each image of a `FROM`, `--from` or `--mount` replaced. `replace` gets it
/// with its `ARG`s filled in. Each stage then begins with `prologue`. A few things that buildah
/// reads otherwise than Docker are respelled.
std::string replace_images(std::string_view dockerfile,
                           const std::function<std::string(const std::string&)>& replace,
                           const std::string& prologue = "");

}  // namespace sandfork
