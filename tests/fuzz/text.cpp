// Fuzzes the parsers of what users type and of the store's records, and the escaping of text.
#include "api/records/records.hpp"
#include "api/values/destination.hpp"
#include "api/values/dockerfile.hpp"
#include "api/values/image_name.hpp"
#include "api/values/validate.hpp"
#include "api/values/variables.hpp"
#include "apps/cli/env_options.hpp"
#include "apps/cli/values.hpp"
#include "base/net/certificates.hpp"
#include "base/text/strings.hpp"
#include "fuzz.hpp"
#include "local/common/isolation/user_namespace.hpp"

namespace sandfork::fuzz {

void try_input(std::string_view input) {
  const std::string text(input);
  const std::string shown = printable(text);
  require(is_utf8(shown) && shown.find_first_of("\n\x1b") == std::string::npos &&
          printable(shown) == shown);
  allowing_errors([&] { require(parse_duration("", text).count() > 0); });
  allowing_errors([&] { require(parse_size("", text) > 0); });
  allowing_errors([&] { cli::parse_decimal("", text); });
  allowing_errors([&] { cli::parse_signal(text); });
  allowing_errors([&] { require(validated({.cwd = text}).cwd.value_or("").starts_with('/')); });
  allowing_errors([&] { NetworkRule::parse(text); });
  allowing_errors([&] { require(BaseUrl::parse(text).origin.starts_with("http")); });
  allowing_errors([&] { cli::parse_env_file(text, ""); });
  allowing_errors([&] { variables_in(text); });
  certificates_in(text);
  short_image_name(text);
  allowing_errors(
      [&] { replace_images("ARG A=b\nFROM " + text, [](const auto& name) { return name; }); });
  require(find_subordinate_range(text, "user", 1000) != 0U);
  records::to_text(records::from_text<records::SnapshotRecord>(text, "the input"));
}

}  // namespace sandfork::fuzz
