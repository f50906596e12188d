// What every provider asks of the dynamic loader.

#include <dlfcn.h>

/// A provider's C++ runtime keeps each thread's exception state in thread-local storage. For a
/// library that is opened at run time, glibc allocates that at first use, and ends the process if
/// it cannot: just when std::bad_alloc is being thrown. One initial-exec variable makes it reserve
/// the whole library's storage at load time instead. The reserve is small, so ours must be too.
extern "C" [[gnu::visibility("hidden")]] char* dapple_static_tls() {
    [[gnu::tls_model("initial-exec")]] static thread_local char anchor;
    return &anchor;
}

namespace {

/// Stale handles point into a provider, so it is never unloaded. The linker's -z nodelete will not
/// do: an old glibc keeps even a library that failed to load, as the verbs provider does without
/// rdma-core, and hands it to the next dlopen unrelocated.
[[gnu::constructor]] void stay_loaded() {
    Dl_info self{};
    dladdr(reinterpret_cast<void*>(&stay_loaded), &self);
    dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

} // namespace
