#include "api/values/image_name.hpp"

#include "base/text/strings.hpp"

namespace sandfork {
namespace {

constexpr std::string_view kHub = "docker.io";
constexpr std::string_view kOfficial = "library/";

bool starts_with_registry(std::string_view name) {
  const std::string_view first = name.substr(0, name.find('/'));
  return first != name &&
         (first == "localhost" || first.find_first_of(".:") != std::string_view::npos);
}

}  // namespace

RemoteImage RemoteImage::parse(std::string_view reference) {
  RemoteImage image{std::string(kHub), "", ":latest"};
  std::string_view name = reference.substr(0, reference.find('@'));
  const std::string_view digest = reference.substr(name.size());
  if (starts_with_registry(name)) {
    const std::string_view registry = name.substr(0, name.find('/'));
    if (registry != "index.docker.io") image.registry = registry;
    name.remove_prefix(registry.size() + 1);
  }
  image.repository = name.substr(0, name.find(':'));
  if (image.repository != name) image.version = name.substr(image.repository.size());
  if (!digest.empty()) image.version = digest;
  if (image.registry == kHub && image.repository.find('/') == std::string::npos)
    image.repository.insert(0, kOfficial);
  return image;
}

std::string short_image_name(std::string_view reference) {
  auto [registry, name, version] = RemoteImage::parse(reference);
  if (registry != kHub || starts_with_registry(name)) {
    name = registry + "/" + name;
  } else if (name.starts_with(kOfficial) && split(name, '/').size() == 2) {
    name.erase(0, kOfficial.size());
  }
  return version == ":latest" ? name : name + version;
}

std::string_view image_architecture() {
#ifdef __x86_64__
  return "amd64";
#elif defined(__aarch64__)
  return "arm64";
#else
#error "Name this architecture as OCI images do."
#endif
}

}  // namespace sandfork
