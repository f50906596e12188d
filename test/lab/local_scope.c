/* Runs lab-peer as an MPI library runs its plug-ins: opened with RTLD_LOCAL, so that the libdat2
 * it brings along is not in the global scope where OFA's providers look for the registry. */

#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char** argv) {
    void* plugin = dlopen("liblab-peer-plugin.so", RTLD_LAZY | RTLD_LOCAL);
    if (!plugin) {
        printf("error: %s\n", dlerror());
        return 1;
    }
    if (dlsym(RTLD_DEFAULT, "dat_registry_add_provider")) {
        puts("error: the registry is in the global scope already");
        return 1;
    }
    int (*run)(int, char**) = dlsym(plugin, "main");
    return run(argc, argv);
}
