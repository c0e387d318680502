#include "cli/commands.hpp"
#include "cli/json.hpp"
#include "cli/network_options.hpp"
#include "cli/output.hpp"
#include "cli/providers.hpp"
#include "cli/remove_each.hpp"

namespace sandfork::cli {
namespace {

Image import_with_progress(const std::string& file, const std::string& name) {
  ProgressLine progress;
  return provider_named().import_image(file == "-" ? "/dev/stdin" : file, name,
                                       {.on_progress = progress.callback()});
}

int import(const Arguments& arguments) {
  print(import_with_progress(arguments.get("FILE"), arguments.get("NAME")).id + "\n");
  return 0;
}

int list(const Arguments& arguments) {
  const auto images = provider_named().list_images();
  if (arguments.has("--json")) {
    print_json(images);
    return 0;
  }
  Table table{{"ID", "NAME", "SIZE", "CREATED", "ORIGIN"}};
  for (const Image& image : images) {
    table.push_back({image.id, image.name, format_size(image.size), format_time(image.created),
                     image.recipe.empty() ? "imported" : image.recipe});
  }
  print(align(table));
  return 0;
}

int remove(const Arguments& arguments) {
  return remove_each("image", arguments.all("IMAGE"), &Provider::delete_image);
}

}  // namespace

CommandSpecs image_commands() {
  return {
      {"image", "Import, list and delete images"},
      {"image import",
       "Make an image of a root filesystem tar, and print its id",
       {positional("FILE", "The tar, plain or compressed; - is stdin"),
        positional("NAME", "The image's name"), trust_host_ca_flag()},
       import},
      {"image ls", "List images", {json_flag()}, list},
      {"image rm",
       "Delete images",
       {positional("IMAGE", "Their ids or names", Parameter::Count::at_least_one)},
       remove},
  };
}

}  // namespace sandfork::cli
