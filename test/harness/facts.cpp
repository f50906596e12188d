#include "test/harness/facts.hpp"

#include <fmt/core.h>
#include <link.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <fstream>
#include <system_error>

#include "test/harness/adapter.hpp"

namespace dapple::test {
namespace {

namespace fs = std::filesystem;

std::string fact(std::string_view name, std::string_view value) {
    return fmt::format("{:<16}{}\n", name, value.empty() ? "unknown" : value);
}

// The rest of the first line that starts so.
std::string line_of(const fs::path& file, std::string_view start = "") {
    std::ifstream lines(file);
    for (std::string line; std::getline(lines, line);) {
        if (line.starts_with(start)) return line.substr(start.size());
    }
    return "";
}

// Empty if the link leads nowhere.
std::string target_name(const fs::path& link) {
    std::error_code ignored;
    return fs::canonical(link, ignored).filename();
}

// rdma-core's version ends the names of its libraries, as 44.0 does libibverbs.so.1.14.44.0.
std::string rdma_core_version() {
    constexpr std::string_view stem = "libibverbs.so.1.";
    std::string file;
    dl_iterate_phdr(
        [](dl_phdr_info* library, std::size_t, void* found) {
            if (!fs::path(library->dlpi_name).filename().string().starts_with("libibverbs."))
                return 0;
            *static_cast<std::string*>(found) = target_name(library->dlpi_name);
            return 1;
        },
        &file);
    const std::size_t dot = file.starts_with(stem) ? file.find('.', stem.size()) : file.npos;
    if (dot == file.npos) return file.empty() ? "not loaded" : file;
    return fmt::format("{} ({})", file.substr(dot + 1), file);
}

std::string device_facts(const Adapter& adapter) {
    const std::string name = adapter.provider_attribute("DAT_IB_DEVICE_NAME");
    if (adapter.in_software()) return fact("Device", "none");
    if (name.empty()) return fact("Device", "");
    const fs::path device = fs::path("/sys/class/infiniband") / name;
    std::string firmware = line_of(device / "fw_ver");
    if (firmware.empty()) {
        firmware = fmt::format("{}.{}", adapter.limits.firmware_version_major,
                               adapter.limits.firmware_version_minor);
    }
    // A software device is on no bus, and describes itself. Only a vendor's module has a version.
    std::string driver = target_name(device / "device/driver");
    if (driver.empty()) driver = line_of(device / "node_desc");
    const std::string version = line_of(device / "device/driver/module/version");
    if (!version.empty()) driver += ' ' + version;
    return fact("Device", name) + fact("Vendor", adapter.limits.vendor_name) +
           fact("Firmware", firmware) + fact("Driver", driver);
}

std::string adapter_facts() {
    const Adapter adapter;
    const DAT_PROVIDER_ATTR& provider = adapter.provider;
    std::string text = fact(
        "Provider", fmt::format("{} {}.{}", provider.provider_name, provider.provider_version_major,
                                provider.provider_version_minor));
    text += fact("Address", host_of(adapter.limits.ia_address_ptr));
    text += device_facts(adapter) + fact("rdma-core", rdma_core_version()) + '\n';
    for (DAT_COUNT i = 0; i < provider.num_provider_specific_attr; ++i) {
        const DAT_NAMED_ATTR& attribute = provider.provider_specific_attr[i];
        text += fmt::format("{}={}\n", attribute.name, attribute.value);
    }
    dat_ia_close(adapter.ia, DAT_CLOSE_ABRUPT_FLAG);
    return text;
}

std::string adapter_facts_from_child() {
    int ends[2] = {};
    const pid_t child = pipe(ends) == 0 ? fork() : -1;
    if (child < 0) throw std::system_error(errno, std::generic_category(), "starting a child");
    if (child == 0) {
        alarm(1 + static_cast<unsigned>(options().time_limit_seconds * options().time_scale));
        try {
            dprintf(ends[1], "%s", adapter_facts().c_str());
        } catch (const std::exception& error) {
            dprintf(ends[1], "%s", fact("Provider", error.what()).c_str());
        }
        _exit(0);
    }
    close(ends[1]);
    std::string text;
    char block[4096];
    for (ssize_t size = 0; (size = read(ends[0], block, sizeof block)) > 0;)
        text.append(block, size);
    close(ends[0]);
    waitpid(child, nullptr, 0);
    return text.empty() ? fact("Provider", "it crashed or hung") : text;
}

} // namespace

std::string gather_facts() {
    utsname system{};
    uname(&system);
    rlimit locked{};
    getrlimit(RLIMIT_MEMLOCK, &locked);
    std::string release = line_of("/etc/os-release", "PRETTY_NAME=");
    std::erase(release, '"');
    return fact("System", release) +
           fact("Kernel", fmt::format("{} {}", system.release, system.machine)) +
           fact("Locked memory", locked.rlim_cur == RLIM_INFINITY
                                     ? "unlimited"
                                     : fmt::format("{} bytes", locked.rlim_cur)) +
           fact("Adapter", options().ia_name) + adapter_facts_from_child();
}

} // namespace dapple::test
