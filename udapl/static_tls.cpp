// A provider's C++ runtime keeps each thread's exception state in thread-local storage. For a
// library that is opened at run time, glibc allocates that at first use, and ends the process if it
// cannot: just when std::bad_alloc is being thrown. One initial-exec variable makes it reserve the
// whole library's storage at load time instead. That reserve is small, so keep thread_local small.

extern "C" [[gnu::visibility("hidden")]] char* dapple_static_tls() {
    [[gnu::tls_model("initial-exec")]] static thread_local char anchor;
    return &anchor;
}
