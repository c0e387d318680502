#include "apps/cli/commands.hpp"
#include "apps/cli/env_options.hpp"
#include "apps/cli/json.hpp"
#include "apps/cli/network_options.hpp"
#include "apps/cli/output.hpp"
#include "apps/cli/providers.hpp"
#include "apps/cli/remove_each.hpp"
#include "remote/state/state_store.hpp"

namespace sandfork::cli {
namespace {

/// An image's name says nothing of its provider, whatever else has that name.
std::string id_or_nothing(const std::string& image) {
  return remote::provider_in_id(image) ? image : "";
}

/// Prints what `make` returns, once its progress is off the terminal.
int print_made(const Arguments& arguments,
               const std::function<std::string(const Provider&, const OnProgress&)>& make) {
  const bool has_image = arguments.given.contains("IMAGE");
  const Provider provider =
      chosen_provider(arguments, has_image ? id_or_nothing(arguments.get("IMAGE")) : "");
  std::string made;
  {
    ProgressLine progress;
    made = make(provider, progress.callback());
  }
  print(made + "\n");
  return 0;
}

int import_image(const Arguments& arguments) {
  const std::string& file = arguments.get("FILE");
  return print_made(arguments, [&](const Provider& provider, const OnProgress& show) {
    return provider
        .import_image(file == "-" ? "/dev/stdin" : file, arguments.get("NAME"),
                      {.on_progress = show})
        .id;
  });
}

int pull(const Arguments& arguments) {
  return print_made(arguments, [&](const Provider& provider, const OnProgress& show) {
    return provider.pull_image(arguments.get("REF"), {.on_progress = show}).id;
  });
}

int push(const Arguments& arguments) {
  return print_made(arguments, [&](const Provider& provider, const OnProgress& show) {
    return provider.push_image(arguments.get("IMAGE"), arguments.get("REF"), {.on_progress = show},
                               arguments.has("--with-env"));
  });
}

int build(const Arguments& arguments) {
  return print_made(arguments, [&](const Provider& provider, const OnProgress& show) {
    return provider.build_image(arguments.get("DIR"), arguments.get("--tag"), {.on_progress = show})
        .id;
  });
}

int tag(const Arguments& arguments) {
  return print_made(arguments, [&](const Provider& provider, const OnProgress& show) {
    const Image image =
        provider.resolve_image(arguments.get("IMAGE"), PullPolicy::never, {.on_progress = show});
    return provider.tag_image(image.id, arguments.get("NAME")).id;
  });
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
  return remove_each(
      "image", arguments.all("IMAGE"), &Provider::delete_image,
      [&](const std::string& id) { return chosen_provider(arguments, id_or_nothing(id)); });
}

}  // namespace

CommandSpecs image_commands() {
  CommandSpecs commands{
      {"image", "Pull, build, push and manage images"},
      {"image pull",
       "Pull an image from its registry, and print its id",
       {positional("REF", "As Docker reads it, such as node:24-slim"), trust_host_ca_flag()},
       pull},
      {"image push",
       "Push an image or a snapshot, and print its reference with the digest",
       {positional("IMAGE", "The id or name of an image or snapshot"),
        positional("REF", "Where it goes, such as ghcr.io/me/app:1"), with_env_flag()},
       push},
      {"image import",
       "Make an image of a file, and print its id",
       {positional("FILE",
                   "An OCI archive, a `docker save` file or a root filesystem tar; - is stdin"),
        positional("NAME", "The image's name"), trust_host_ca_flag()},
       import_image},
      {"image build",
       "Build a Dockerfile, and print the image's id",
       {positional("DIR", "The folder that holds it, which is the context"),
        {"--tag", "NAME", "The image's name", Parameter::Count::required, "-t"},
        trust_host_ca_flag()},
       build},
      {"image tag",
       "Give an image another name, and print its id",
       {positional("IMAGE", "Its id or name"), positional("NAME", "The new name")},
       tag},
      {"image ls", "List images", {json_flag()}, list_images},
      {"image rm",
       "Delete images",
       {positional("IMAGE", "Their ids or names", Parameter::Count::at_least_one)},
       remove_images},
  };
  for (CommandSpec& command : std::span(commands).subspan(1))
    command.parameters.push_back(provider_option("Whose images: local (default) or docker"));
  return commands;
}

}  // namespace sandfork::cli
