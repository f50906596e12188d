// Stands for an MPI library, which loads the registry at run time with RTLD_LOCAL. It opens each
// name that it is given, or each listed one if there is none, and prints address and settings.
//
// The registry is $I_MPI_DAT_LIBRARY or, standing for a path that is built in, $registry.

#include <dat2/udat.h>
#include <dlfcn.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CALL(name) (__extension__(__typeof__(&(name))) dlsym(registry, #name))

static void* registry;

static const char* value_of(const DAT_PROVIDER_ATTR* provider, const char* name) {
    for (DAT_COUNT i = 0; i < provider->num_provider_specific_attr; i++)
        if (strcmp(provider->provider_specific_attr[i].name, name) == 0)
            return provider->provider_specific_attr[i].value;
    return "-";
}

static void visit(char* name) {
    DAT_EVD_HANDLE async = DAT_HANDLE_NULL;
    DAT_IA_HANDLE ia = DAT_HANDLE_NULL;
    DAT_IA_ATTR adapter;
    DAT_PROVIDER_ATTR provider;
    char host[NI_MAXHOST] = "";
    if (CALL(dat_ia_openv)(name, 8, &async, &ia, 2, 0, DAT_FALSE) != DAT_SUCCESS) {
        printf("%s fails\n", name);
        return;
    }
    CALL(dat_ia_query)(ia, &async, DAT_IA_FIELD_ALL, &adapter, DAT_PROVIDER_FIELD_ALL, &provider);
    getnameinfo(adapter.ia_address_ptr, sizeof(struct sockaddr_in), host, sizeof host, NULL, 0,
                NI_NUMERICHOST);
    printf("%s %s %s %s\n", name, host, value_of(&provider, "DAPPLE_SETTING_COMPAT"),
           value_of(&provider, "DAPPLE_SETTING_CRC"));
    if (CALL(dat_ia_close)(ia, DAT_CLOSE_ABRUPT_FLAG) != DAT_SUCCESS) puts("the close fails");
}

int main(int argc, char** argv) {
    enum { most = 8 }; // as Open MPI
    DAT_PROVIDER_INFO entries[most];
    DAT_PROVIDER_INFO* list[most];
    DAT_COUNT count = 0;
    const char* path = getenv("I_MPI_DAT_LIBRARY");
    if (!path) path = getenv("registry");
    registry = dlopen(path ? path : "libdat2.so.2", RTLD_NOW | RTLD_LOCAL);
    if (!registry) return 2;

    for (int i = 1; i < argc; i++) visit(argv[i]);
    for (int i = 0; i < most; i++) list[i] = &entries[i];
    if (argc == 1 && CALL(dat_registry_list_providers)(most, &count, list) != DAT_SUCCESS) return 1;
    for (DAT_COUNT i = 0; i < count; i++) visit(entries[i].ia_name);
    return 0;
}
