#include "dat/registry/support.hpp"

#include <strings.h>

#include <cstdlib>
#include <iterator>

#include "udapl/os/log_file.hpp"

namespace dapple::registry {
namespace {

constexpr const char* level_names[] = {"off", "error", "warn", "info", "debug"};

/// OFA's masks ask for errors alone with 1, which is their default.
bool asks_for_more(const char* mask_variable) {
    const char* mask = secure_getenv(mask_variable);
    return mask && std::strtoul(mask, nullptr, 0) > 1;
}

} // namespace

bool logs(Level level) {
    const char* wanted = secure_getenv("DAPPLE_LOG");
    for (std::size_t i = 0; wanted && i < std::size(level_names); ++i)
        if (strcasecmp(wanted, level_names[i]) == 0) return level <= static_cast<Level>(i);
    return level <= Level::warn || asks_for_more("DAT_DBG_TYPE") || asks_for_more("DAPL_DBG_TYPE");
}

void write_log(Level level, std::string_view text) {
    const char* label = level == Level::warn ? "warning" : level_names[static_cast<int>(level)];
    const char* prefix = lines::file_prefix();
    const std::string origin = prefix ? fmt::format("{} ", lines::origin().get()) : "";
    lines::put(prefix, fmt::format("dapple: {}: {}{}\n", label, origin, text));
}

} // namespace dapple::registry
