// It is apart from json.cpp so that programs which use nlohmann's parser directly can call it.
#include <algorithm>

#include "base/json/json.hpp"

namespace sandfork {

Json::Shape Json::shape_of(std::string_view text) {
  Shape shape;
  std::size_t depth = 0;
  bool is_in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char byte = text[at];
    if (byte == '"') {
      is_in_string = !is_in_string;
    } else if (is_in_string) {
      if (byte == '\\') ++at;
    } else if (byte == ',') {
      ++shape.values;
    } else if (byte == '[' || byte == '{') {
      ++shape.values;
      shape.depth = std::max(shape.depth, ++depth);
    } else if ((byte == ']' || byte == '}') && depth > 0) {
      --depth;
    }
  }
  return shape;
}

}  // namespace sandfork
