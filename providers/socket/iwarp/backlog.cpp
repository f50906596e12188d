#include "providers/socket/iwarp/backlog.hpp"

#include "udapl/os/mappings.hpp"

namespace dapple {

void Backlog::take(std::size_t bytes) noexcept {
    if ((used_ += bytes) > 2 * largest_share) swollen_ = true;
}

void Backlog::give_back(std::size_t bytes) noexcept {
    if ((used_ -= bytes) < largest_share / 4 && swollen_.exchange(false)) os::trim_heap();
}

} // namespace dapple
