#include "tools/command/loader.hpp"

#include <dat2/dapple.h>
#include <dlfcn.h>
#include <unistd.h>

#include <filesystem>
#include <system_error>

#include "tools/command/process.hpp"
#include "tools/command/text.hpp"

namespace dapple {

namespace fs = std::filesystem;

std::string find_program(const std::string& name) {
    const char* path = std::getenv("PATH");
    if (name.find('/') != std::string::npos) path = "";
    for (const std::string& folder : split(path != nullptr ? path : "/bin:/usr/bin", ':')) {
        std::error_code ignored;
        const fs::path file = fs::absolute(fs::path(folder) / name, ignored);
        if (fs::is_regular_file(file, ignored) && access(file.c_str(), X_OK) == 0) return file;
    }
    return {};
}

std::vector<DatLibrary> dat_libraries_of(const std::string& program) {
    const Outcome listing = run_apart([&]() -> std::string {
        execlp("ldd", "ldd", program.c_str(), nullptr);
        throw std::system_error(errno, std::generic_category(), "ldd");
    });
    std::vector<DatLibrary> libraries;
    // A line is "\tNAME => PATH (ADDRESS)" or "\tNAME => not found".
    for (const std::string& line : split(listing.output, '\n')) {
        const std::size_t arrow = line.find(" => ");
        const bool dat = line.starts_with("\tlibdat.so") || line.starts_with("\tlibdat2.so");
        if (!dat || arrow == std::string::npos) continue;
        DatLibrary library{.name = line.substr(1, arrow - 1)};
        if (const std::size_t address = line.rfind(" (0x"); address != std::string::npos)
            library.path = line.substr(arrow + 4, address - arrow - 4);
        std::error_code ignored;
        library.ours =
            fs::equivalent(library.path, fs::path(library_folder()) / library.name, ignored);
        libraries.push_back(library);
    }
    return libraries;
}

std::string library_folder() {
    Dl_info registry{};
    dladdr(reinterpret_cast<void*>(&dapple_registry_file), &registry);
    return fs::canonical(registry.dli_fname).parent_path();
}

} // namespace dapple
