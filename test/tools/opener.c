// Stands for a user's program, of DAT 2.0 or, with USE_DAT_1_2, of 1.2. It lists the adapters, then
// says of each name that it is given whether it opens, and in 2.0 with which extension.

#ifdef USE_DAT_1_2
#include <dat/udat.h>
#else
#include <dat2/udat.h>
#endif
#include <stdio.h>

static const char* describe(DAT_IA_HANDLE ia) {
    DAT_IA_ATTR attributes;
    if (dat_ia_query(ia, NULL, DAT_IA_FIELD_ALL, &attributes, 0, NULL) != DAT_SUCCESS)
        return "mute";
#ifdef USE_DAT_1_2
    return "opens";
#else
    return attributes.extension_supported == DAT_EXTENSION_IB ? "ib" : "iw";
#endif
}

int main(int argc, char** argv) {
    DAT_PROVIDER_INFO entries[4];
    DAT_PROVIDER_INFO* list[] = {&entries[0], &entries[1], &entries[2], &entries[3]};
    DAT_COUNT count = 0;
    if (dat_registry_list_providers(4, &count, list) != DAT_SUCCESS) return 1;
    for (DAT_COUNT i = 0; i < count; i++) printf("listed %s\n", entries[i].ia_name);

    for (int i = 1; i < argc; i++) {
        DAT_EVD_HANDLE async = DAT_HANDLE_NULL;
        DAT_IA_HANDLE ia = DAT_HANDLE_NULL;
        DAT_RETURN result = dat_ia_open(argv[i], 8, &async, &ia);
        printf("%s %s\n", argv[i], result == DAT_SUCCESS ? describe(ia) : "fails");
        if (result == DAT_SUCCESS) dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG);
    }
    return 0;
}
