#include "udapl/os/descriptor.hpp"

#include "udapl/os/cancellation.hpp"
#include "udapl/os/error.hpp"

#include <fcntl.h>
#include <unistd.h>
#include <array>
#include <atomic>
#include <bit>
#include <cstdint>

namespace dapple::os {
namespace {

// A bit for each descriptor up to Linux's default ceiling (fs.nr_open).
constexpr int tracked = 1 << 20;
constexpr int word_bits = 64;
std::array<std::atomic<std::uint64_t>, tracked / word_bits> closed_on_fork;

} // namespace

Descriptor::Descriptor(int result, const char* call) : number_(check(result, call)) {
    // If the program has closed a standard stream, what it prints must not end up in ours.
    if (number_ <= STDERR_FILENO) {
        const int higher = fcntl(number_, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
        const int error = errno;
        ::close(std::exchange(number_, higher));
        if (higher < 0) fail(call, error);
    }
    set_close_on_fork(number_, true);
}

Descriptor::~Descriptor() {
    if (number_ < 0) return;
    set_close_on_fork(number_, false);
    const Uncancellable uncancellable;
    ::close(number_);
}

void set_close_on_fork(int descriptor, bool close) noexcept {
    if (descriptor < 0 || descriptor >= tracked) return;
    auto& word = closed_on_fork[descriptor / word_bits];
    const auto bit = std::uint64_t{1} << (descriptor % word_bits);
    if (close) {
        word |= bit;
    } else {
        word &= ~bit;
    }
}

void close_after_fork() noexcept {
    for (int first = 0; first < tracked; first += word_bits) {
        auto& word = closed_on_fork[first / word_bits];
        for (; word != 0; word &= word - 1) ::close(first + std::countr_zero(word.load()));
    }
}

} // namespace dapple::os
