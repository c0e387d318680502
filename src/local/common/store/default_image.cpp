#include "local/common/store/default_image.hpp"

#include <algorithm>
#include <array>

#include "base/errors.hpp"
#include "base/sys/process.hpp"
#include "base/text/strings.hpp"

namespace sandfork::images {
namespace {

/// Each tag is a Debian suite and a revision of the recipe, and this release pins the first. A
/// change to the script's output needs a new revision, and must not change the older ones' output.
constexpr std::array<std::string_view, 2> kTags{"trixie-1", "bookworm-1"};

std::string tag_of(const std::string& name) {
  return name == kDefaultImage ? std::string(kTags[0]) : name.substr(kDefaultImage.size() + 1);
}

std::string recipe_for(const std::string& name, NodeSource source) {
  return tag_of(name) + ", Node.js from " + to_string(source);
}

}  // namespace

std::string with_default_tag(const std::string& name) {
  if (!is_default_image(name)) return name;
  const auto chosen = environment_variable("SANDFORK_IMAGE_TAG");
  const std::string tag = name == kDefaultImage && chosen ? *chosen : tag_of(name);
  if (!is_alphanumeric(tag, "_.-")) fail_input(quote(tag) + " is not a valid tag");
  return std::string(kDefaultImage) + (tag == kTags[0] || tag == "latest" ? "" : ":" + tag);
}

bool is_default_image(std::string_view name) {
  return name.substr(0, name.find(':')) == kDefaultImage &&
         name.find('/') == std::string_view::npos;
}

std::string debian_suite_of(const std::string& name) {
  const std::string tag = tag_of(name);
  if (std::ranges::count(kTags, tag) == 0) {
    fail(ErrorCode::not_found,
         "the default image has no tag " + quote(tag) + "; set SANDFORK_IMAGE_TAG to one of " +
             join(std::vector<std::string>(kTags.begin(), kTags.end()), ", ") +
             ", or tag an image of yours " + name);
  }
  return tag.substr(0, tag.find('-'));
}

NodeSource available_node_source() {
  return find_program("micromamba") ? NodeSource::conda_forge : NodeSource::debian;
}

std::string to_string(NodeSource source) {
  return source == NodeSource::conda_forge ? "conda-forge" : "debian";
}

records::ImageRecord describe_default_image(const std::string& name, NodeSource source) {
  return {.name = name,
          .recipe = recipe_for(name, source),
          .user = "user",
          .env = {{"LANG", "C.UTF-8"},
                  // `pip install` puts an ordinary user's programs in ~/.local/bin.
                  {"PATH",
                   "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:"
                   "/home/user/.local/bin"}},
          .origin = Image::Origin::recipe,
          .working_dir = "/workspace"};
}

bool needs_building(const std::optional<records::ImageRecord>& image) {
  if (!image) return true;
  if (image->recipe.empty() || image->recipe == recipe_for(image->name, NodeSource::conda_forge))
    return false;
  return image->recipe != recipe_for(image->name, available_node_source());
}

}  // namespace sandfork::images
