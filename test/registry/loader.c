/* Loads a registry as an MPI library does, with RTLD_LOCAL, and opens an adapter twice. Prints the
 * result, the dat.conf in use, and what became of each entry's library. */
#include <dat2/dapple.h>
#include <dat2/udat.h>
#include <dlfcn.h>
#include <unistd.h>

#define CALL(name) ((__typeof__(&(name)))dlsym(registry, #name))

static DAT_RETURN probe(void* registry, char* name) {
    DAT_EVD_HANDLE async_evd = NULL;
    DAT_IA_HANDLE ia = NULL;
    const DAT_RETURN result = CALL(dat_ia_openv)(name, 8, &async_evd, &ia, 2, 0, DAT_FALSE);
    return result == DAT_SUCCESS ? CALL(dat_ia_close)(ia, DAT_CLOSE_DEFAULT) : result;
}

int main(int argc, char** argv) {
    void* registry = argc == 3 ? dlopen(argv[1], RTLD_NOW | RTLD_LOCAL) : NULL;
    if (!registry || chdir("/") != 0) return 2;

    const DAT_RETURN result = probe(registry, argv[2]);
    if (probe(registry, argv[2]) != result) return 1;

    const char* text = NULL;
    CALL(dat_strerror)(result, &text, NULL);
    printf("%s\n%s\n", text, CALL(dapple_registry_file)());
    for (size_t i = 0; CALL(dapple_registry_entry_at)(i); ++i) {
        CALL(dapple_registry_load_library)(i, &text);
        puts(text);
    }
    return 0;
}
