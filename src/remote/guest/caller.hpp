#pragma once

#include <cstddef>
#include <string>

#include <sandfork/types.hpp>

namespace sandfork::guest {

Env own_variables();

/// Makes one exchange for a service that can only run commands and copy files, and starts the guest
/// if need be. `request` is in hexadecimal, or is the path of a file, which this deletes. An answer
/// that is longer than `most_printed` goes to `answer_file`.
void call(const std::string& request, const std::string& answer_file, std::size_t most_printed);

}  // namespace sandfork::guest
