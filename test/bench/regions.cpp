// Prints the microseconds for dat_lmr_create and dat_lmr_free, in a process with 10,000 mappings.
//
//   bench-regions ADAPTER BYTES

#include <dat2/udat.h>
#include <err.h>
#include <sys/mman.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>

namespace {

void* map(std::size_t size, int protection) {
    void* start = mmap(nullptr, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) err(1, "mmap");
    return start;
}

void call(DAT_RETURN result) {
    if (result != DAT_SUCCESS) errx(1, "a DAT call returned %#x", result);
}

} // namespace

int main(int argc, char** argv) {
    if (argc != 3) errx(2, "usage: ADAPTER BYTES");
    const std::size_t size = std::strtoull(argv[2], nullptr, 10);
    void* memory = nullptr;
    for (int count = 0; count < 10'000; ++count) {
        map(1, count % 2 == 0 ? PROT_READ : PROT_NONE); // unlike neighbours are not merged
        if (count == 5'000) memory = map(size, PROT_READ | PROT_WRITE);
    }

    DAT_HANDLE events{}, ia{}, pz{}, lmr{};
    call(dat_ia_open(argv[1], 8, &events, &ia));
    call(dat_pz_create(ia, &pz));
    constexpr int rounds = 20'000;
    const auto start = std::chrono::steady_clock::now();
    for (int round = 0; round < rounds; ++round) {
        DAT_LMR_CONTEXT local = 0;
        DAT_RMR_CONTEXT remote = 0;
        call(dat_lmr_create(ia, DAT_MEM_TYPE_VIRTUAL, {memory}, size, pz, DAT_MEM_PRIV_ALL_FLAG,
                            DAT_VA_TYPE_VA, &lmr, &local, &remote, nullptr, nullptr));
        call(dat_lmr_free(lmr));
    }
    const auto taken = std::chrono::steady_clock::now() - start;
    std::printf("%.3f\n", std::chrono::duration<double, std::micro>(taken).count() / rounds);
}
