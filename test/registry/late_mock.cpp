// The mock provider under a name that no test links, so that the registry is the one to load it.
#include <dat2/udat.h>

#include "test/registry/mock.hpp"

[[gnu::constructor]] static void on_load() {
    mock::while_loading();
}
