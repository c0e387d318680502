#include "local/client/apparmor.hpp"

#include <algorithm>

#include "base/text/strings.hpp"

namespace sandfork::local_provider {
namespace {

std::string with_only(std::string text, std::string_view punctuation, char otherwise) {
  std::ranges::replace_if(
      text, [&](const char& each) { return !is_alphanumeric({&each, 1}, punctuation); }, otherwise);
  return text;
}

}  // namespace

AppArmorProfile apparmor_profile(const std::string& helpers) {
  std::string name = with_only(replace_all(helpers, "/", "."), ".-", '_');
  name.erase(0, name.find_first_not_of(".-_"));
  // `?` matches any byte, and so stands for those that mean something to AppArmor or to a shell.
  const std::string programs = with_only(helpers, "/.-_+ ", '?') + "/sandfork-{keeper,image,store}";
  return {name, "abi <abi/4.0>, profile " + name + " \"" + programs +
                    "\" flags=(unconfined) { userns, }"};
}

}  // namespace sandfork::local_provider
