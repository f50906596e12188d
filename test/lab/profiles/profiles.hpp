// How each driver differs from the others. The rows come from reading Linux 6.12 and rdma-core 65,
// and from published firmware limits. None was measured on the hardware.
#pragma once

#include <infiniband/verbs.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <string_view>

namespace dapple::test::profiles {

using namespace std::chrono_literals;

/// Bits of `Profile::habits`.
enum Habit : unsigned {
    iwarp = 1 << 0,
    atomics = 1 << 1,
    immediate_data = 1 << 2,
    /// ibv_alloc_mw fails, whatever the capability flags say.
    no_windows = 1 << 3,
    /// `sg_list[0]` is used whenever the pointer is not null, even with `num_sge` 0.
    reads_first_element = 1 << 4,
    /// A receive's element of length 0 stands for 2 GiB.
    empty_element_is_huge = 1 << 5,
    drops_read_fence = 1 << 6,
    /// From the start of a close or an error, every post gives -EINVAL.
    refuses_posts_at_close = 1 << 7,
    /// A destroyed pair's completions stay in the queue, and point at the freed pair.
    keeps_dead_completions = 1 << 8,
    /// The lowest free pair number is used first, so a peer may still know it.
    reuses_pair_numbers = 1 << 9,
    /// A destroyed pair's last completions vanish, and with them the SRQ's buffers.
    loses_shared_buffers = 1 << 10,
    /// Inline data is asked for in vain, and a post checks local keys and alignment itself.
    posts_in_kernel = 1 << 11,
    /// A request's event has the adapter's own depth and 0. A reply with too deep a one fails.
    hides_peer_depths = 1 << 12,
    /// The subnet manager misses a process's first address query and its first route query.
    slow_subnet_manager = 1 << 13,
    /// The kernel is older than 5.12, so a fork can take registered pages away.
    old_kernel = 1 << 14,
};

struct Profile {
    bool has(Habit habit) const { return (habits & habit) != 0; }

    std::string_view name;
    std::uint32_t vendor;
    std::uint32_t part;
    unsigned habits;
    unsigned window_flags; // as reported
    int segments;
    int read_segments;
    int shared_segments; // 0 without SRQs
    int depth;
    int reads_in;
    int reads_out;
    std::uint32_t inline_bytes;
    /// The size of a send queue's entry, where the queue's size in bytes is limited.
    std::uint32_t (*entry_bytes)(const ibv_qp_cap&) = nullptr;
    std::uint32_t send_queue_bytes = 0;
    std::uint64_t longest_bind = UINT64_MAX;
    int private_bytes = 255; // on iWARP
    /// From the start of a close until rdma_cm tells of it.
    std::chrono::milliseconds close_time = 0ms;
};

constexpr std::uint32_t mlx5_entry(const ibv_qp_cap& size) {
    return (192 + std::max(16 * size.max_send_sge, size.max_inline_data + 4) + 63) / 64 * 64;
}

constexpr std::uint32_t x722_entry(const ibv_qp_cap& size) {
    return size.max_send_sge > 1 || size.max_inline_data > 16 ? 64 : 32;
}

constexpr std::uint32_t e810_entry(const ibv_qp_cap& size) {
    if (size.max_send_sge <= 1 && size.max_inline_data <= 8) return 32;
    if (size.max_send_sge < 4 && size.max_inline_data <= 39) return 64;
    return size.max_send_sge < 8 ? 128 : 256;
}

constexpr unsigned type_1 = IBV_DEVICE_MEM_WINDOW;
constexpr unsigned both_types = type_1 | IBV_DEVICE_MEM_WINDOW_TYPE_2B;

// test/lab/drivers.py reads the names and vendors.
// clang-format off
inline constexpr Profile table[] = {
    {.name = "mlx4", .vendor = 0x02c9, .part = 4099,
     .habits = atomics | immediate_data | empty_element_is_huge | loses_shared_buffers | old_kernel,
     .window_flags = both_types, .segments = 32, .read_segments = 30, .shared_segments = 31,
     .depth = 16351, .reads_in = 16, .reads_out = 128, .inline_bytes = 1024},
    {.name = "mlx5", .vendor = 0x02c9, .part = 4119,
     .habits = atomics | immediate_data | loses_shared_buffers,
     .window_flags = both_types, .segments = 30, .read_segments = 30, .shared_segments = 31,
     .depth = 32768, .reads_in = 16, .reads_out = 16, .inline_bytes = 828,
     .entry_bytes = mlx5_entry, .send_queue_bytes = 2 << 20, .longest_bind = 1ULL << 31},
    {.name = "cxgb4", .vendor = 0x1425, .part = 0x6401,
     .habits = iwarp | no_windows | drops_read_fence | refuses_posts_at_close,
     .window_flags = type_1, .segments = 4, .read_segments = 1, .shared_segments = 4,
     .depth = 8190, .reads_in = 32, .reads_out = 32, .inline_bytes = 280,
     .private_bytes = 251, .close_time = 100ms},
    {.name = "irdma-x722", .vendor = 0x8086, .part = 0x37d0,
     .habits = iwarp | reads_first_element | hides_peer_depths,
     .window_flags = type_1, .segments = 3, .read_segments = 1, .shared_segments = 0,
     .depth = 895, .reads_in = 63, .reads_out = 127, .inline_bytes = 48,
     .entry_bytes = x722_entry, .send_queue_bytes = 1790 * 32, .close_time = 5ms},
    {.name = "irdma-e810-iwarp", .vendor = 0x8086, .part = 0x1592,
     .habits = iwarp | immediate_data | reads_first_element | hides_peer_depths,
     .window_flags = type_1, .segments = 13, .read_segments = 13, .shared_segments = 0,
     .depth = 4063, .reads_in = 127, .reads_out = 255, .inline_bytes = 101,
     .entry_bytes = e810_entry, .send_queue_bytes = 32510 * 32, .close_time = 5ms},
    {.name = "irdma-e810-roce", .vendor = 0x8086, .part = 0x1592,
     .habits = immediate_data | reads_first_element,
     .window_flags = type_1, .segments = 13, .read_segments = 13, .shared_segments = 0,
     .depth = 4063, .reads_in = 127, .reads_out = 255, .inline_bytes = 101,
     .entry_bytes = e810_entry, .send_queue_bytes = 32510 * 32},
    {.name = "qedr-iwarp", .vendor = 0x1077, .part = 0x8070,
     .habits = iwarp | no_windows | keeps_dead_completions,
     .window_flags = 0, .segments = 4, .read_segments = 4, .shared_segments = 4,
     .depth = 32767, .reads_in = 32, .reads_out = 32, .inline_bytes = 128, .close_time = 5ms},
    {.name = "qedr-roce", .vendor = 0x1077, .part = 0x8070,
     .habits = atomics | immediate_data | no_windows | keeps_dead_completions | reuses_pair_numbers,
     .window_flags = 0, .segments = 4, .read_segments = 4, .shared_segments = 4,
     .depth = 32767, .reads_in = 32, .reads_out = 32, .inline_bytes = 256},
    {.name = "bnxt_re", .vendor = 0x14e4, .part = 0x16d7,
     .habits = immediate_data | no_windows,
     .window_flags = both_types, .segments = 6, .read_segments = 6, .shared_segments = 6,
     .depth = 4351, .reads_in = 126, .reads_out = 126, .inline_bytes = 96},
    {.name = "hfi1", .vendor = 0x1175, .part = 0x24f0,
     .habits = atomics | immediate_data | no_windows | posts_in_kernel | slow_subnet_manager,
     .window_flags = 0, .segments = 96, .read_segments = 96, .shared_segments = 128,
     .depth = 16383, .reads_in = 16, .reads_out = 255, .inline_bytes = UINT32_MAX},
};
// clang-format on

/// The row that DRIVER_PROFILE names, or null.
inline const Profile* chosen() {
    const char* name = std::getenv("DRIVER_PROFILE");
    const Profile* row = std::ranges::find(table, name ? name : "", &Profile::name);
    return row == std::end(table) ? nullptr : row;
}

} // namespace dapple::test::profiles

/// While this is on, no peer answers the close of an iWARP connection. The layer defines it.
extern "C" void driver_profile_silence_peers(bool silent);
