// What touches memory for a peer: placing bytes, the table of regions, and the shared ring.
#include "test/wire/peer.hpp"
#include "udapl/transport/regions.hpp"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <bitset>
#include <deque>
#include <random>
#include <set>
#include <thread>

namespace dapple::test {
namespace {

TEST(Publish, copies_exactly_its_bytes_at_every_size_and_alignment) {
    const Data source = noise(300);
    for (std::size_t offset = 0; offset < 16; ++offset) {
        for (std::size_t size = 0; size < 200; ++size) {
            const Bytes bytes = Bytes(source).subspan(size % 7, size);
            Data target(offset + size + 16);
            publish(&target[offset], bytes);
            ASSERT_EQ(target, Data(offset) + bytes + Data(16)) << offset << ' ' << size;
        }
    }
}

TEST(CopyPayload, copies_exactly_its_bytes_at_every_distance_within_a_page) {
    const Data source = noise(2 * smallest_page + 5);
    Data target(source.size() + smallest_page + 1);
    int in_pieces = 0;
    for (std::size_t offset = 0; offset < smallest_page; ++offset) {
        std::ranges::fill(target, std::byte{0});
        copy_payload(&target[offset], source);
        ASSERT_TRUE(target == Data(offset) + source + Data(smallest_page + 1 - offset)) << offset;
        const auto to = reinterpret_cast<std::uintptr_t>(&target[offset]);
        in_pieces += slows_string_copy(to, source.data());
    }
    EXPECT_EQ(in_pieces, 31);
}

/// Two pages. The first write to the second one stops for a look at the end of the first.
struct Tripwire {
    static void on_fault(int) {
        std::memcpy(seen.data(), border - seen.size(), seen.size());
        mprotect(border, 1, PROT_READ | PROT_WRITE);
    }

    static inline std::byte* border;
    static inline std::array<std::byte, 512> seen;
};

TEST(Publish, writes_no_byte_of_the_tail_before_all_earlier_ones) {
    const std::size_t page = getpagesize();
    const os::SharedMemory pages(os::SharedMemory::create_segment(2 * page), 2 * page);
    Tripwire::border = pages.data() + page;
    struct sigaction action {};
    struct sigaction before {};
    action.sa_handler = Tripwire::on_fault;
    sigaction(SIGSEGV, &action, &before);
    unsigned seed = 0;
    for (const std::size_t earlier : {1, 7, 8, 33, 100, 512}) {
        for (std::size_t tail = 1; tail <= ordered_tail; ++tail) {
            const Data bytes = noise(earlier + tail, ++seed);
            mprotect(Tripwire::border, 1, PROT_NONE);
            publish(Tripwire::border - earlier, bytes);
            std::atomic_signal_fence(std::memory_order_seq_cst);
            EXPECT_TRUE(std::ranges::equal(Bytes(Tripwire::seen).last(earlier),
                                           Bytes(bytes).first(earlier)))
                << earlier << ' ' << tail;
        }
    }
    sigaction(SIGSEGV, &before, nullptr);
}

TEST(Cursor, scatters_and_gathers_across_segments) {
    Data memory(10);
    const Segment segments[] = {{&memory[7], 3}, {&memory[0], 1}, {&memory[2], 4}};
    Cursor in(segments);
    in.place(text("ab"));
    in.place(text("cdefgh"));
    EXPECT_EQ(memory, text({"d\0efgh\0abc", 10}));

    Data gathered(6);
    Cursor out(segments);
    out.skip(2);
    out.copy_out(gathered.data(), gathered.size());
    EXPECT_EQ(gathered, text("cdefgh"));
}

struct RegionTable : testing::Test {
    static constexpr std::uint32_t key = 0x1234;
    static constexpr auto read = DAT_MEM_PRIV_REMOTE_READ_FLAG;

    RegionTable() {
        regions.local.add(key, region);
        regions.remote.add(key, region);
    }

    AccessFault fault(DAT_VADDR address, std::uint64_t size, std::uint32_t with = key) const {
        return regions.reach(with, address, size, read, nullptr, 1).fault;
    }

    Data memory = Data(100);
    Region region{.memory = memory, .start = 1000, .rights = read};
    Regions regions;
};

TEST_F(RegionTable, an_access_is_granted_exactly_when_it_lies_inside) {
    __extension__ using Wide = unsigned __int128;
    std::vector<std::uint64_t> edges;
    for (const std::uint64_t edge :
         {0ULL, 100ULL, 1000ULL, 1100ULL, 1ULL << 32, 1ULL << 63, -100ULL, -200ULL, -1000ULL}) {
        for (const int step : {-2, -1, 0, 1, 2}) edges.push_back(edge + step);
    }
    for (const std::uint64_t start : {0ULL, 1000ULL, -200ULL}) {
        region.start = start;
        for (const std::uint64_t address : edges) {
            for (const std::uint64_t size : edges) {
                const Wide end = Wide{address} + size;
                const bool inside = address >= start && end <= Wide{start} + memory.size();
                const AccessFault outside =
                    end >> 64 ? AccessFault::wraps : AccessFault::out_of_bounds;
                const Access access = regions.reach(key, address, size, read, nullptr, 1);
                ASSERT_EQ(access.fault, inside ? AccessFault::none : outside);
                ASSERT_EQ(access.data, inside ? memory.data() + (address - start) : nullptr);
            }
        }
    }
}

TEST_F(RegionTable, key_zone_connection_and_right_are_each_checked) {
    EXPECT_EQ(fault(1000, 1), AccessFault::none);
    EXPECT_EQ(fault(1000, 1, 0), AccessFault::unknown_key);
    EXPECT_EQ(fault(1000, 1, key + 1), AccessFault::unknown_key); // in the same slot of the cache
    region.rights = DAT_MEM_PRIV_REMOTE_WRITE_FLAG;
    EXPECT_EQ(fault(1000, 1), AccessFault::no_right);
    region.connection = 2;
    EXPECT_EQ(fault(1000, 1), AccessFault::other_zone);
    region.connection = 0;
    region.pz = reinterpret_cast<const Pz*>(&memory);
    EXPECT_EQ(fault(1000, 1), AccessFault::other_zone);
}

TEST_F(RegionTable, a_revocation_reaches_the_cache_and_posted_work) {
    Work work{};
    const DAT_LMR_TRIPLET triplets[] = {{1010, 90, key}, {0, 0, 0}, {1000, 5, key}};
    regions.gather(work, triplets, nullptr, DAT_MEM_PRIV_LOCAL_READ_FLAG);
    EXPECT_EQ(work.size, 95U);
    EXPECT_EQ(fault(1000, 1), AccessFault::none);

    regions.revoke(regions.remote, key);
    EXPECT_EQ(fault(1000, 1), AccessFault::unknown_key);
    EXPECT_TRUE(regions.still_valid(work, nullptr));
    regions.revoke(regions.local, key);
    EXPECT_FALSE(regions.still_valid(work, nullptr));
    const Region smaller{.memory = MutableBytes(memory).first(99)};
    regions.local.add(key, smaller);
    EXPECT_FALSE(regions.still_valid(work, nullptr));
}

TEST_F(RegionTable, a_triplet_outside_its_region_is_refused) {
    for (const DAT_LMR_TRIPLET triplet :
         {DAT_LMR_TRIPLET{999, 1, key}, {1000, 101, key}, {~0ULL, 1002, key}, {1000, 1, key + 1}}) {
        Work work{};
        EXPECT_THROW(regions.gather(work, {&triplet, 1}, nullptr, DAT_MEM_PRIV_LOCAL_READ_FLAG),
                     Error);
    }
}

TEST_F(RegionTable, a_revocation_recalls_the_memory_from_those_that_still_lend) {
    struct Recorder final : Lender {
        void recall(Bytes its_memory) noexcept override { recalled = its_memory; }
        Bytes recalled;
    } lending, done;
    regions.lenders.join(lending);
    regions.lenders.join(done);
    regions.lenders.leave(done);
    regions.revoke(regions.remote, key);
    EXPECT_EQ(lending.recalled.data(), region.memory.data());
    EXPECT_EQ(lending.recalled.size(), region.memory.size());
    EXPECT_TRUE(done.recalled.empty());
}

/// Truly random keys fail this less than once in 10^20 runs.
TEST(Keys, are_spread_over_all_32_bits) {
    constexpr int count = 4096;
    const Host host("tcp");
    std::deque<ScopedBuffer> regions;
    std::set<std::uint32_t> keys;
    std::set<std::uint32_t> steps;
    std::array<int, 32> ones{};
    for (std::uint32_t last = 0; regions.size() < count;) {
        const std::uint32_t key = regions.emplace_back(host, 8).rmr_context;
        keys.insert(key);
        steps.insert(key - std::exchange(last, key));
        for (int bit = 0; bit < 32; ++bit) ones[bit] += std::bitset<32>(key)[bit];
    }
    EXPECT_EQ(keys.size(), regions.size());
    EXPECT_GT(steps.size(), count - 16U);
    for (const int set : ones) EXPECT_NEAR(set, count / 2.0, count / 10.0);
}

struct Ring : testing::Test {
    /// Writes one short message, unless the ring is full.
    bool write(Bytes payload = {}) {
        PlainOutbound message(Header::make_tagged(Opcode::write, 1, 0), payload);
        return writer.write(message);
    }

    void skip() {
        ASSERT_TRUE(reader.front());
        reader.pop();
    }

    std::unique_ptr<shm::Layout> layout = std::make_unique<shm::Layout>();
    shm::Ring& ring = layout->rings[0];
    shm::RingWriter writer{ring, layout->bulk[0]};
    shm::RingReader reader{ring, layout->bulk[0]};
};

TEST_F(Ring, has_the_documented_layout) {
    const auto offset = [&](const auto& member) {
        return bytes_of(member).data() - bytes_of(*layout).data();
    };
    EXPECT_EQ(offset(ring.bulk_read), 8);
    EXPECT_EQ(offset(ring.reader_sleeps), 64);
    EXPECT_EQ(offset(ring.writer_sleeps), 128);
    EXPECT_EQ(offset(ring.lines), 192);
    EXPECT_EQ(offset(layout->rings[1]), 9472);
    EXPECT_EQ(offset(layout->bulk[0]), 65536);
    EXPECT_EQ(offset(layout->bulk[1]), 589824);
    write(text("hi"));
    EXPECT_EQ(Data() + Bytes(ring.lines).first(24), Data() + bytes_of(0x80000000U) +
                                                        bytes_of(std::uint16_t{16}) + Data(2) +
                                                        write_message(1, 0, text("hi")).ulpdu());
}

TEST_F(Ring, carries_messages_of_every_size_between_two_threads) {
    const Data source = noise(shm::bulk_size + 100'000);
    std::mt19937 random(1);
    std::vector<Bytes> messages;
    for (std::size_t size = 0; size < 1100; ++size) {
        messages.push_back(Bytes(source).last(size));
        if (size % 10 == 0) messages.push_back(Bytes(source).last(random() % 70'000));
        if (size % 200 == 0) messages.emplace_back(source);
    }
    std::thread writing([&] {
        for (const Bytes bytes : messages) {
            PlainOutbound message(Header::make_tagged(Opcode::write, 1, 0), bytes);
            while (!message.finished()) {
                ASSERT_TRUE(eventually([&] { return writer.write(message); }));
            }
        }
    });
    [&] {
        for (const Bytes expected : messages) {
            Data received;
            for (bool last = false; !last; reader.pop()) {
                ASSERT_TRUE(eventually([&] { return reader.has_record(); }));
                const auto [header, payload, offered] = reader.front().value();
                ASSERT_EQ(header.offset, received.size());
                received += payload;
                last = header.last();
            }
            ASSERT_TRUE(std::ranges::equal(received, expected));
        }
    }();
    writing.join();
    EXPECT_FALSE(reader.front());
}

TEST_F(Ring, a_full_one_still_takes_the_longest_terminate) {
    std::size_t count = 0;
    while (write()) ++count;
    EXPECT_EQ(count, shm::ring_lines - 2);
    const Data body = noise(52);
    PlainOutbound last(Header::make_untagged(Opcode::terminate, Queue::terminate, 1), body);
    writer.write_last(last);
    for (; count > 0; --count) skip();
    EXPECT_EQ(Data() + reader.front().value().payload, body);
}

TEST_F(Ring, the_doorbell_is_asked_for_once_and_only_by_a_sleeper) {
    write();
    EXPECT_FALSE(writer.wake_reader());
    reader.sleep();
    EXPECT_TRUE(writer.wake_reader());
    EXPECT_FALSE(writer.wake_reader());

    while (write()) {
    }
    EXPECT_FALSE(writer.may_have_room());
    writer.sleep();
    int rings = 0;
    while (reader.front()) rings += reader.pop();
    EXPECT_EQ(rings, 1);
    EXPECT_TRUE(writer.may_have_room());
}

TEST_F(Ring, old_payload_does_not_pass_for_a_stamp) {
    // This makes line 1 look like the record that will start there on the next lap.
    write(Data(shm::line_size - 8 - ddp::tagged_header_size) +
          bytes_of(std::uint32_t{0x80000000 + shm::ring_lines + 1}) + bytes_of(std::uint16_t{14}) +
          Data(2));
    skip();
    for (std::size_t line = 2; line <= shm::ring_lines; ++line) {
        write();
        skip();
    }
    EXPECT_FALSE(reader.has_record());
}

/// Such a line can be passed over on every lap, until its stamp's 31 bits match again.
TEST_F(Ring, no_stamp_is_left_on_a_line_that_a_record_passes_over) {
    for (std::size_t line = 0; line < shm::ring_lines; ++line) {
        write(Data(line + 1 < shm::ring_lines ? 0 : shm::line_size));
        skip();
    }
    EXPECT_EQ(Data() + Bytes(ring.lines).first(8), Data(8));
}

TEST_F(Ring, a_reader_that_is_ahead_of_the_writer_or_goes_back_is_corrupt) {
    while (write()) {
    }
    ring.lines_read = 1;
    EXPECT_TRUE(write());
    for (const std::uint64_t position : {0ULL, 128ULL, ~0ULL}) {
        ring.lines_read = position;
        EXPECT_THROW(write(), shm::Corrupt);
    }
    ring.lines_read = 1;
    ring.bulk_read = 64;
    EXPECT_THROW(write(), shm::Corrupt);
}

} // namespace
} // namespace dapple::test
