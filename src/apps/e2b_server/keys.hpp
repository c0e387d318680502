// The API key, sandboxes' tokens and signatures.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace sandfork::e2b_server {

std::string random_hex(std::size_t digits);
/// In a time that tells nothing of either.
bool is_same_secret(std::string_view given, std::string_view expected);
/// From the file `key` in this folder, which is made if it is missing. `shown` names the folder.
std::string load_api_key(int folder, const std::string& shown);

}  // namespace sandfork::e2b_server
