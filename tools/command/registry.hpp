// What the registry holds.
#pragma once

#include <dat2/dapple.h>

#include <vector>

namespace dapple {

/// The items of one of the registry's lists, given its `dapple_registry_*_at` call.
template <typename Item>
std::vector<Item> list_of(const Item* (*item_at)(std::size_t)) {
    std::vector<Item> items;
    while (const Item* item = item_at(items.size())) items.push_back(*item);
    return items;
}

} // namespace dapple
