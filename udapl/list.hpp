// Intrusive lists: joining and leaving never allocate, so neither can fail.
#pragma once

#include "udapl/padding.hpp"

#include <boost/intrusive/list.hpp>
#include <utility>

namespace dapple {

/// Lets an object be in one `List<T, Tag>`, which it leaves when it is destroyed.
template <class Tag = void>
using Listed =
    boost::intrusive::list_base_hook<boost::intrusive::tag<Tag>,
                                     boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;

template <class T, class Tag = void>
struct List : boost::intrusive::list<T, boost::intrusive::base_hook<Listed<Tag>>,
                                     boost::intrusive::constant_time_size<false>> {
    /// Quicker than Boost's, which also tests for a null link.
    bool empty() const { return this->begin() == this->end(); }
};

/// Removes the first member of a list that is not empty.
template <class Members>
auto& pop_front(Members& list) {
    auto& first = list.front();
    list.pop_front();
    return first;
}

/// A base for types that others point at.
struct Pinned {
    Pinned() = default;
    Pinned(const Pinned&) = delete;
    Pinned& operator=(const Pinned&) = delete;
};

} // namespace dapple
