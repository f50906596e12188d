#include "providers/socket/shm/loan.hpp"

#include "udapl/os/error.hpp"
#include "udapl/os/log.hpp"

#include <thread>

// The borrower counts its call in and then looks at the loan; the lender closes the loan and then
// looks at the count. All four accesses are sequentially consistent, so one side sees the other.

namespace dapple::shm {
namespace {

/// A call that runs ends well within the first. Only a frozen or hostile peer reaches the second.
constexpr Duration usual_call = 200us;
constexpr Duration longest_call = 2s;

void* as_pointer(std::uint64_t address) {
    return reinterpret_cast<void*>(address);
}

/// Lists `size` bytes so that their `ordered_tail` is written last, a cache line at a time.
std::size_t list_in_order(std::span<iovec> pieces, std::uint64_t address, std::size_t size) {
    const std::uint64_t end = address + size;
    const std::uint64_t last_line = (end - 1) / line_size * line_size;
    std::size_t count = 0;
    for (const std::uint64_t cut : {last_line - line_size, last_line, end}) {
        if (cut <= address) continue;
        pieces[count++] = {as_pointer(address), cut - address};
        address = cut;
    }
    return count;
}

} // namespace

bool Neighbour::copy(os::Direction direction, SharedLoan& loan, std::uint32_t key,
                     std::uint64_t offset, Bytes own) noexcept {
    const std::span pieces(loan.pieces);
    pieces[0] = {as_pointer(its_.landmark), 1};
    ++loan.calls;
    int error = EFAULT;
    const std::uint64_t address = loan.address;
    const std::uint64_t size = loan.size;
    offset -= loan.start;
    if (address != 0 && loan.key == key && offset <= size && own.size() <= size - offset) {
        std::size_t count = 1;
        pieces[1] = {as_pointer(address + offset), own.size()};
        if (key != 0) count = list_in_order(pieces.subspan(1), address + offset, own.size());
        error = os::copy(direction, id_, own, pieces.first(1 + count));
    }
    ++loan.calls;
    if (error == EPERM || error == EACCES || error == ENOSYS) give_up(error);
    return error == 0;
}

void Neighbour::give_up(int error) noexcept {
    refused_ = true;
    own_.refused = 1;
    log::info(
        "long messages from process {} are copied twice, through the ring: this process may "
        "not trace that one (errno {})",
        id_, error);
}

void Neighbour::wait_out(SharedLoan& loan) const noexcept {
    const std::uint32_t calls = loan.calls;
    if (calls % 2 == 0) return;
    std::atomic_ref(loan.pieces[0].iov_base) = nullptr;
    for (const Time start = Clock::now(); loan.calls == calls; std::this_thread::yield()) {
        const Duration waited = Clock::now() - start;
        if (waited > usual_call && (socket_.peer_has_closed() || os::is_at_rest(id_))) return;
        if (waited > longest_call) {
            return log::warn(
                "process {} has been copying to or from this one for 2 s, and is no "
                "longer waited for. Is it frozen?",
                id_);
        }
    }
}

bool Loan::overlaps(Bytes other) const {
    return is_open() && std::less()(memory_.data(), other.data() + other.size()) &&
           std::less()(other.data(), memory_.data() + memory_.size());
}

void Loan::open(Bytes memory, std::uint32_t key, std::uint64_t start) noexcept {
    close();
    memory_ = memory;
    shared_.size.store(memory.size(), std::memory_order_relaxed);
    shared_.start.store(start, std::memory_order_relaxed);
    shared_.key.store(key, std::memory_order_relaxed);
    shared_.address = reinterpret_cast<std::uintptr_t>(memory.data());
}

void Loan::close() noexcept {
    if (std::exchange(memory_, {}).empty()) return;
    shared_.address = 0;
    borrower_.wait_out(shared_);
}

} // namespace dapple::shm
