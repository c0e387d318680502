// The images that a Dockerfile names. The rest of it is the builder's to understand.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

namespace sandfork {

std::string read_dockerfile(const std::filesystem::path& context);

/// Returns the text with each image of a `FROM`, `--from` or `--mount` replaced. `replace` gets it
/// with its `ARG`s filled in. Each stage then begins with `prologue`. A few things that buildah
/// reads otherwise than Docker are respelled.
std::string replace_images(std::string_view dockerfile,
                           const std::function<std::string(const std::string&)>& replace,
                           const std::string& prologue = "");

}  // namespace sandfork
