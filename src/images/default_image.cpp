#include "images/default_image.hpp"

#include "base/process.hpp"

namespace sandfork::images {
namespace {

std::string recipe_for(NodeSource source) {
  return "recipe " SANDFORK_RECIPE_HASH ", Node.js from " + to_string(source);
}

}  // namespace

NodeSource available_node_source() {
  return find_program("micromamba") ? NodeSource::conda_forge : NodeSource::debian;
}

std::string to_string(NodeSource source) {
  return source == NodeSource::conda_forge ? "conda-forge" : "debian";
}

store::ImageRecord describe_default_image(NodeSource source) {
  return {.name = std::string(kDefaultImage),
          .recipe = recipe_for(source),
          .user = "user",
          .env = {{"LANG", "C.UTF-8"},
                  // `pip install` puts an ordinary user's programs in ~/.local/bin.
                  {"PATH",
                   "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:"
                   "/home/user/.local/bin"}}};
}

bool needs_building(const std::optional<store::ImageRecord>& image) {
  if (!image) return true;
  if (image->recipe.empty() || image->recipe == recipe_for(NodeSource::conda_forge)) return false;
  return image->recipe != recipe_for(available_node_source());
}

}  // namespace sandfork::images
