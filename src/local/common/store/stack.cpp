#include "local/common/store/stack.hpp"

#include <algorithm>

#include "local/common/store/layers.hpp"

namespace sandfork::store {
namespace {

/// Each attempt that fails in a whole store has met another merge.
constexpr int kAttempts = 16;

}  // namespace

Pin pin_tree(const Store& store, const std::string& layer) {
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    if (auto lock = Lock::try_share(store.fd(), tree_path(layer))) return {layer, std::move(*lock)};
  }
  fail_missing_layer(layer);
}

Stack pin_stack(const Store& store, const std::string& top) {
  for (int attempt = 1;; ++attempt) {
    Stack stack;
    std::optional<std::string> layer = top;
    while (layer) {
      // The base first: a merged tree is right over the old base too, but not the other way round.
      auto base = linked_layer(store, layer_path(*layer));
      auto lock = Lock::try_share(store.fd(), tree_path(*layer));
      if (!lock) break;
      stack.push_back({std::move(*layer), std::move(*lock)});
      layer = std::move(base);
    }
    if (!layer) return stack;
    if (attempt == kAttempts) fail_missing_layer(*layer);
  }
}

bool is_current(const Store& store, const Stack& stack) {
  return std::ranges::all_of(
      stack, [&](const Pin& pin) { return pin.lock.is_at(store.fd(), tree_path(pin.layer)); });
}

}  // namespace sandfork::store
