#include "dat/registry/library.hpp"

#include <dlfcn.h>
#include <link.h>
#include <strings.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <string_view>
#include <vector>

#include "dat/registry/failures.hpp"
#include "dat/registry/locks.hpp"
#include "dat/registry/support.hpp"

namespace dapple::registry {
namespace {

/// The path that libdat2 was loaded by, which may be relative.
const char* registry_path() {
    Dl_info self{};
    dladdr(reinterpret_cast<void*>(&registry_path), &self);
    return self.dli_fname;
}

/// Follows symbolic links, if the path leads anywhere.
std::string real_path(const std::string& path) {
    char real[PATH_MAX];
    return realpath(path.c_str(), real) ? real : path;
}

/// Gives libdat2's own handle, and makes its symbols global. Providers import the registry's calls
/// without linking it, so they could not load in a program that opened it with RTLD_LOCAL.
void* share_registry() {
    void* handle = dlopen_between_forks(registry_path(), RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL);
    if (!handle) throw std::bad_alloc();
    return handle;
}

/// The names to give dlopen, best first. A bare name is looked for beside the registry, and an
/// unversioned one, whose link only development packages have, also with its version.
std::vector<std::string> candidates(const std::string& name) {
    std::vector<std::string> spellings{name};
    if (name.ends_with(".so")) spellings.push_back(name + ".2");

    const std::string folder = name.find('/') == name.npos ? registry_folder() + '/' : "";
    for (const std::string& spelling : spellings)
        if (access((folder + spelling).c_str(), F_OK) == 0) return {folder + spelling};
    return spellings;
}

/// The loader gives its reason only as text.
std::string loader_error() {
    const std::string_view reason = dlerror();
    for (const int shortage : {EMFILE, ENFILE, ENOMEM})
        if (reason.ends_with(std::strerror(shortage))) throw std::bad_alloc();
    if (reason.ends_with("out of memory")) throw std::bad_alloc();
    const std::string quoted = fmt::format("{:?}", reason);
    return quoted.substr(1, quoted.size() - 2);
}

/// Whether a library's file name says that its table and structures are DAT 1.2's.
bool is_dat_1_provider(const char* path) {
    const std::string file = basename(real_path(path).c_str());
    return file.ends_with(".so.1") || file.find(".so.1.") != file.npos;
}

Library examine(void* handle) {
    link_map* map = nullptr;
    dlinfo(handle, RTLD_DI_LINKMAP, &map);
    void* init = dlsym(handle, DAT_PROVIDER_INIT_FUNC_STR);
    if (!init) return {.text = fmt::format("{:?} is not a DAT provider", map->l_name)};
    if (is_dat_1_provider(map->l_name))
        return {.text = fmt::format("{:?} is a DAT 1.2 provider; name a 2.0 one", map->l_name)};
    return {reinterpret_cast<DAT_PROVIDER_INIT_FUNC>(init),
            reinterpret_cast<DAT_PROVIDER_FINI_FUNC>(dlsym(handle, DAT_PROVIDER_FINI_FUNC_STR)),
            map->l_name, dlsym(handle, "dapl_extensions") != nullptr};
}

Library load_library(const std::string& name) {
    share_registry();
    std::string reason;
    for (const std::string& candidate : candidates(name)) {
        errno = 0;
        if (void* handle = dlopen_between_forks(candidate.c_str(), RTLD_NOW))
            return examine(handle);
        // When it cannot copy the name, the loader says that there is no such file.
        if (errno == ENOMEM) throw std::bad_alloc();
        reason += (reason.empty() ? "" : "; ") + loader_error();
    }
    return {.text = reason};
}

} // namespace

Provider kind_of(const std::string& library) {
    const std::string_view file = basename(library.c_str());
    if (file.starts_with("libdapple-verbs.")) return Provider::verbs;
    return file.starts_with("libdapple-socket.") ? Provider::socket : Provider::foreign;
}

std::string software_provider_for(std::string library) {
    constexpr std::string_view verbs = "libdapple-verbs.";
    if (kind_of(library) == Provider::verbs)
        library.replace(library.rfind(verbs), verbs.size(), "libdapple-socket.");
    return library;
}

bool may_fall_back(const Entry& entry) {
    const char* variable = secure_getenv("DAPPLE_FALLBACK");
    const std::string value = variable && *variable ? variable : setting_of(entry, "fallback");
    return strcasecmp(value.c_str(), "off") != 0;
}

Library load_provider(const Entry& entry) {
    Library named = load_library(entry.library);
    if (named.init || kind_of(entry.library) != Provider::verbs || !may_fall_back(entry))
        return named;
    Library software = load_library(software_provider_for(entry.library));
    if (!software.init) return named;
    warn_once(
        fmt::format("using TCP and shared memory, since the verbs provider, which needs "
                    "rdma-core, does not load: {}",
                    named.text));
    return software;
}

std::string registry_folder() {
    // The loader's record of the origin stays right when the program changes directory.
    char origin[PATH_MAX] = "";
    dlinfo(share_registry(), RTLD_DI_ORIGIN, origin);
    const std::string file = real_path(fmt::format("{}/{}", origin, basename(registry_path())));
    return file.substr(0, file.rfind('/'));
}

} // namespace dapple::registry
