// The `image ...` commands, which pull, push, build, import, tag, list and delete images.
#include "apps/cli/commands.hpp"
#include "apps/cli/create_options.hpp"
#include "apps/cli/env_options.hpp"
#include "apps/cli/json.hpp"
#include "apps/cli/output.hpp"
#include "apps/cli/providers.hpp"

namespace sandfork::cli {
namespace {

/// Only an image's id tells its provider. A sandbox or snapshot of the same name does not count.
Provider provider_of_image(const Arguments& arguments, const std::string& image) {
  return chosen_provider(arguments, is_remote_id(image) ? image : "");
}

int import_image(const Arguments& arguments) {
  const std::string& file = arguments.get("FILE");
  ProgressLine progress;
  const Image image = chosen_provider(arguments).import_image(file == "-" ? "/dev/stdin" : file,
                                                              arguments.get("NAME"),
                                                              {.on_progress = progress.callback()});
  return progress.finish(image.id);
}

int pull(const Arguments& arguments) {
  ProgressLine progress;
  const Image image = chosen_provider(arguments).pull_image(arguments.get("REF"),
                                                            {.on_progress = progress.callback()});
  return progress.finish(image.id);
}

int push(const Arguments& arguments) {
  const std::string& image = arguments.get("IMAGE");
  const Provider provider = provider_of_image(arguments, image);
  ProgressLine progress;
  return progress.finish(provider.push_image(image, arguments.get("REF"),
                                             {.on_progress = progress.callback()},
                                             arguments.has("--with-env")));
}

int build(const Arguments& arguments) {
  ProgressLine progress;
  const Image image = chosen_provider(arguments).build_image(
      arguments.get("DIR"), arguments.get("--tag"), {.on_progress = progress.callback()});
  return progress.finish(image.id);
}

int tag(const Arguments& arguments) {
  const Provider provider = provider_of_image(arguments, arguments.get("IMAGE"));
  ProgressLine progress;
  const Image image = provider.resolve_image(arguments.get("IMAGE"), PullPolicy::never,
                                             {.on_progress = progress.callback()});
  return progress.finish(provider.tag_image(image.id, arguments.get("NAME")).id);
}

int list_images(const Arguments& arguments) {
  const auto images = chosen_provider(arguments).list_images();
  if (arguments.has("--json")) {
    print_json(images);
    return 0;
  }
  Table table{{"ID", "NAME", "SIZE", "CREATED", "ORIGIN"}};
  for (const Image& image : images) {
    table.push_back({image.id, image.name, format_size(image.size), format_time(image.created),
                     image.recipe.empty() ? std::string(to_string(image.origin)) : image.recipe});
  }
  print(align(table));
  return 0;
}

int remove_images(const Arguments& arguments) {
  return remove_each("image", arguments.all("IMAGE"), [&](const std::string& id) {
    return provider_of_image(arguments, id).delete_image(id);
  });
}

}  // namespace

CommandSpecs image_commands() {
  CommandSpecs commands{
      {"image", "Pull, build, push and manage images"},
      {"image pull",
       "Pull an image from its registry, and print its id",
       {positional("REF", "An image reference, such as node:24-slim"), trust_host_ca_flag()},
       pull},
      {"image push",
       "Push an image or a snapshot, and print its reference with the digest",
       {positional("IMAGE", "The id or name of an image or snapshot"),
        positional("REF", "The reference to push to, such as ghcr.io/me/app:1"), with_env_flag()},
       push},
      {"image import",
       "Import an image from a file, and print its id",
       {positional("FILE",
                   "An OCI archive, a `docker save` file or a root filesystem tar; - is stdin"),
        positional("NAME", "The image's name"), trust_host_ca_flag()},
       import_image},
      {"image build",
       "Build a Dockerfile, and print the image's id",
       {positional("DIR", "The folder of the Dockerfile, which is also the build context"),
        {"--tag", "NAME", "The image's name", Parameter::Count::required, "-t"},
        trust_host_ca_flag()},
       build},
      {"image tag",
       "Give an image another name, and print its id",
       {positional("IMAGE", "The image's id or name"), positional("NAME", "The new name")},
       tag},
      {"image ls", "List images", {json_flag()}, list_images},
      {"image rm",
       "Delete images",
       {positional("IMAGE", "The images' ids or names", Parameter::Count::at_least_one)},
       remove_images},
  };
  for (CommandSpec& command : std::span(commands).subspan(1))
    command.parameters.push_back(
        provider_option("The provider that holds the images: local (default) or docker"));
  return commands;
}

}  // namespace sandfork::cli
