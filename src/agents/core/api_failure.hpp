// What a failure of a model's API means, for every vendor and however an agent passes it on.
#pragma once

#include <string_view>

#include <sandfork/events.hpp>

namespace sandfork::agents {

/// `text` is the body of the response, or what an agent made of it. `status` is 0 if the failure
/// came in a stream, or if only the text can tell the status.
Ending ending_of_api_failure(int status, std::string_view text);

}  // namespace sandfork::agents
