// This program replaces the allocator and the calls that make descriptors, to count and fail them.
#pragma once

#include <atomic>

namespace dapple::test {

/// Requests for one resource, from all threads.
class Supply {
public:
    /// Refuses the request after the next `granted`, and if the shortage is `lasting`, all later
    /// ones.
    void run_out_after(long granted, bool lasting) {
        refusals_ = 0;
        lasting_ = lasting;
        first_refused_ = requests_ + granted;
    }
    void restore() { first_refused_ = never; }

    bool grants() {
        const long number = requests_++;
        const long first_refused = first_refused_;
        if (lasting_ ? number < first_refused : number != first_refused) return true;
        ++refusals_;
        return false;
    }

    long requests() const { return requests_; }
    long refusals() const { return refusals_; }

private:
    static constexpr long never = 1L << 62;

    std::atomic<long> requests_ = 0;
    std::atomic<long> first_refused_ = never;
    std::atomic<bool> lasting_ = false;
    std::atomic<long> refusals_ = 0;
};

inline constinit Supply heap;
inline constinit Supply descriptors;
inline constinit Supply shared_pages;
inline constinit Supply epoll_watches;
inline constinit std::atomic<long> live_blocks = 0;

} // namespace dapple::test
