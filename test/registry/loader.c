/* Loads a registry as an MPI library does, with RTLD_LOCAL, and opens an adapter. Prints the
 * dat.conf in use, what became of each entry's library, and the result. */
#include <dat2/dapple.h>
#include <dat2/udat.h>
#include <dlfcn.h>
#include <unistd.h>

#define CALL(name) ((__typeof__(&name))dlsym(registry, #name))

int main(int argc, char** argv) {
    void* registry = argc == 3 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : NULL;
    if (!registry || chdir("/") != 0) return 2;

    DAT_EVD_HANDLE async_evd = NULL;
    DAT_IA_HANDLE ia = NULL;
    const char* text = NULL;
    CALL(dat_strerror)
    (CALL(dat_ia_openv)(argv[2], 8, &async_evd, &ia, 2, 0, DAT_FALSE), &text, NULL);
    printf("%s\n%s\n", text, CALL(dapple_registry_file)());
    for (size_t i = 0; CALL(dapple_registry_entry_at)(i); ++i) {
        CALL(dapple_registry_load_library)(i, &text);
        puts(text);
    }
    return 0;
}
