// The errors that say why a sandbox cannot be used, in the same words on every provider.
#pragma once

#include <string>

#include <sandfork/error.hpp>

namespace sandfork {

inline Error stopped_error(const std::string& id) {
  return {ErrorCode::conflict, "the sandbox " + id + " is stopped; start it to use it again"};
}

inline Error paused_error(const std::string& id) {
  return {ErrorCode::conflict, "the sandbox " + id + " is paused; resume it to use it again"};
}

inline Error destroyed_error(const std::string& id) {
  return {ErrorCode::not_found, "the sandbox " + id + " has been destroyed"};
}

}  // namespace sandfork
