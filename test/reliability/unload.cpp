// A program that is not linked with libdat2, as MPI libraries are not.
#include <dat2/udat.h>
#include <dlfcn.h>
#include <malloc.h>

#include "test/harness/system.hpp"

namespace dapple::test {
namespace {

#define LOOK_UP(library, function) \
    reinterpret_cast<decltype(&(function))>(dlsym(library, #function))

void load_use_and_unload() {
    void* library = dlopen("libdat2.so.2", RTLD_NOW | RTLD_GLOBAL);
    if (!library) fail(dlerror());
    CHECK(dlsym(library, "dapple_registry_platform_data") != nullptr); // and so not OFA's
    DAT_EVD_HANDLE async = nullptr;
    DAT_IA_HANDLE ia = nullptr;
    CHECK_EQ(LOOK_UP(library, dat_ia_openv)(DAT_AS_NAME(options().ia_name.c_str()), 8, &async, &ia,
                                            DAT_VERSION_MAJOR, DAT_VERSION_MINOR, DAT_THREADSAFE),
             0);
    DAT_PZ_HANDLE pz = nullptr;
    for (int zones = 0; zones < 16; ++zones) CHECK_EQ(LOOK_UP(library, dat_pz_create)(ia, &pz), 0);
    CHECK_EQ(LOOK_UP(library, dat_ia_close)(ia, DAT_CLOSE_ABRUPT_FLAG), 0);
    CHECK_EQ(dlclose(library), 0);
    heartbeat();
}

BARE_TEST(unload, a_thousand_rounds_of_open_close_and_unload_leave_nothing) {
    const int descriptors = count_descriptors();
    // The pool of handles is full after these.
    for (int round = 0; round < 300; ++round) load_use_and_unload();
    const std::size_t heap = mallinfo2().uordblks;
    for (int round = 0; round < 1000; ++round) load_use_and_unload();
    const auto growth = static_cast<std::ptrdiff_t>(mallinfo2().uordblks - heap);
    print_figure("the heap grew by {} bytes", growth);
    CHECK(growth < 16 * 1000); // a leak of the smallest block in each round would be twice that
    CHECK_EQ(count_descriptors(), descriptors);
    await([] { return count_threads() == 1; });
}

} // namespace
} // namespace dapple::test
