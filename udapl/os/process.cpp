#include "udapl/os/process.hpp"

#include "udapl/os/error.hpp"

#include <dlfcn.h>
#include <link.h>
#include <array>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <span>

namespace dapple::os {

std::string_view environment(const std::string& variable) {
    const char* value = secure_getenv(variable.c_str());
    return value ? value : "";
}

std::vector<void*> loaded_libraries(const char* text) {
    // The loader is locked during the search, which must neither throw nor open anything.
    struct Search {
        const char* text;
        std::array<const char*, 8> paths{};
        std::size_t count = 0;
    } search{text};
    dl_iterate_phdr(
        [](dl_phdr_info* object, std::size_t, void* data) {
            auto& [wanted, paths, count] = *static_cast<Search*>(data);
            if (std::strstr(object->dlpi_name, wanted)) paths.at(count++) = object->dlpi_name;
            return int{count == paths.size()};
        },
        &search);
    std::vector<void*> libraries;
    for (const char* path : std::span(search.paths).first(search.count)) {
        if (void* library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD)) libraries.push_back(library);
    }
    return libraries;
}

std::string own_folder() {
    Dl_info self{};
    dladdr(reinterpret_cast<void*>(&own_folder), &self);
    std::string path(PATH_MAX, '\0');
    if (!realpath(self.dli_fname, path.data())) fail("realpath");
    path.resize(std::string_view(path.c_str()).rfind('/') + 1);
    return path;
}

void* versioned_symbol(void* library, const char* name, const char* version) {
    return dlvsym(library, name, version);
}

} // namespace dapple::os
