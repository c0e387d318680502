// Shortens a long text in the middle, because its end usually holds the answer or the failure.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace sandfork::evals {

/// Keeps at most `bytes` of the text, and says in their place how many it left out. It cuts at line
/// ends where there are some, and never inside a character.
std::string excerpt(std::string_view text, std::size_t bytes);

}  // namespace sandfork::evals
