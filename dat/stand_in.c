/* Under `dapple run`, the loader finds this by the names of OFA's providers. Dapple's registry
 * never asks for those, so whoever does is a registry that the program loaded by its full path.
 * That one gets a Dapple provider for the names in its dat.conf. */
#include <dat2/dat_registry.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static void* provider_call(const char* name) {
    void* provider = dlopen("libdapple-verbs.so.2", RTLD_NOW);
    if (!provider) provider = dlopen("libdapple-socket.so.2", RTLD_NOW);
    if (provider) return dlsym(provider, name);
    fprintf(stderr, "dapple: warning: no provider loads: %s\n", dlerror());
    return NULL;
}

void dat_provider_init(const DAT_PROVIDER_INFO* info, const char* instance_data) {
    const DAT_PROVIDER_INIT_FUNC init =
        __extension__(DAT_PROVIDER_INIT_FUNC) provider_call(DAT_PROVIDER_INIT_FUNC_STR);
    char* data = NULL;
    if (!init || asprintf(&data, "compat=ofa extension=ib %s", instance_data) < 0) return;
    init(info, data);
    free(data);
}

void dat_provider_fini(const DAT_PROVIDER_INFO* info) {
    const DAT_PROVIDER_FINI_FUNC fini =
        __extension__(DAT_PROVIDER_FINI_FUNC) provider_call(DAT_PROVIDER_FINI_FUNC_STR);
    if (fini) fini(info);
}
