// Which request headers may get a key. A server quotes other headers back in forms that the mask
// would miss, or stores them, so the sandbox must not be free to choose.
#pragma once

#include <string_view>

namespace sandfork::relay {

/// `named` is the header that the user gave for the key. If it is empty, any header does whose name
/// says that it holds a credential.
bool may_hold_key(std::string_view header, std::string_view named);

}  // namespace sandfork::relay
