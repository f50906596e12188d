#pragma once

#include "udapl/transport/datagram.hpp"

#include <dat2/dat_ib_extensions.h>
#include <optional>
#include <unordered_map>
#include <vector>

namespace dapple {

/// What resolving datagram addresses has left behind. The consumer names an entry by a number that
/// is never used again, so a stale or made-up name is an error. As on a device, an address handle
/// serves every datagram endpoint of the adapter.
class AddressBook : Pinned {
public:
    /// It lasts until the consumer has freed both its parts, or the endpoint that lists it.
    struct Entry : Listed<Entry> {
        std::uintptr_t name = 0;
        std::size_t carrier = 0;                            ///< its place among the adapter's
        std::unique_ptr<Destination> destination;           ///< until dat_ib_ud_ah_free
        std::optional<std::vector<std::byte>> private_data; ///< until dat_ib_ud_cm_free
    };

    Entry& add() {
        Entry& entry = entries_[++last_name_];
        entry.name = last_name_;
        return entry;
    }
    void remove(const Entry& entry) noexcept { entries_.erase(std::uintptr_t{entry.name}); }
    void remove_if_empty(const Entry& entry) noexcept {
        if (!entry.destination && !entry.private_data) remove(entry);
    }

    Entry* find(std::uintptr_t name) {
        const auto found = entries_.find(name);
        return found == entries_.end() ? nullptr : &found->second;
    }
    /// The entry behind the argument at `position`.
    Entry& argument(const DAT_IB_ADDR_HANDLE* handle, int position) {
        Entry* entry = handle ? find(reinterpret_cast<std::uintptr_t>(handle->ah)) : nullptr;
        require_argument(entry && entry->destination && entry->destination->number == handle->qpn,
                         position);
        return *entry;
    }

private:
    std::unordered_map<std::uintptr_t, Entry> entries_;
    std::uintptr_t last_name_ = 0;
};

} // namespace dapple
