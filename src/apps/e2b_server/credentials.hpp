// Generates and compares the API key, sandboxes' tokens and signatures.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace sandfork::e2b_server {

std::string random_hex(std::size_t digits);
/// Compares in constant time.
bool is_same_secret(std::string_view given, std::string_view expected);
/// Reads the file `key` in this folder, and creates it if necessary. `shown` is for messages.
std::string load_api_key(int folder, const std::string& shown);

}  // namespace sandfork::e2b_server
