#include "dat/registry/stock.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include <utility>

namespace dapple::registry {
namespace {

/// The names that do not spell their place out.
constexpr std::pair<const char*, const char*> irregular[] = {
    {"iwarp", "eth2 0"},    {"cma", "ib0 0"},        {"cma-1", "ib1 0"},
    {"cma-2", "ib2 0"},     {"cma-3", "ib3 0"},      {"cma-name", "ib0 0"},
    {"cma-ip", "ib0 0"},    {"cma-netdev", "ib0 0"}, {"bond", "bond0 0"},
    {"mcm-1", "mlx4_0 1"},  {"mcm-2", "mlx4_0 2"},   {"mic0", "mic0:ib 1"},
    {"ehca0-2", "ehca0 1"}, {"scif0", "scif0 1"},    {"scif0-[um]", "scif0 1"}};

bool remove_prefix(std::string_view& text, std::string_view prefix) {
    if (!text.starts_with(prefix)) return false;
    text.remove_prefix(prefix.size());
    return true;
}

bool remove_family(std::string_view& name) {
    return remove_prefix(name, "ofa-v2-") || remove_prefix(name, "OpenIB-");
}

bool matches(const char* pattern, std::string_view text) {
    return fnmatch(pattern, std::string(text).c_str(), 0) == 0;
}

} // namespace

bool is_stock(std::string_view name) {
    return remove_family(name);
}

std::string stock_place(std::string_view name) {
    remove_family(name);
    for (const auto& [pattern, place] : irregular)
        if (matches(pattern, name)) return place;
    if (!remove_prefix(name, "cma-roe-")) remove_prefix(name, "scm-roe-");
    // A name must not bring settings or further places with it.
    if (name.empty() || name.find_first_of(" \t,;=") != name.npos) return {};

    // A device and its port, with a letter for OFA's provider; or else an interface.
    if (!matches("?*-[0-9]", name) && !matches("?*-[0-9][sum]", name))
        return fmt::format("{} 0", name);
    const std::size_t dash = name.rfind('-');
    return fmt::format("{} {}", name.substr(0, dash), name[dash + 1]);
}

bool is_stock_scm(std::string_view name) {
    if (!remove_family(name) || matches("cma-*", name) || matches("mcm-*", name)) return false;
    return name == "scif0" || matches("?*-[0-9]", name) || matches("?*-[0-9]s", name);
}

bool is_scm_library(std::string_view library) {
    const std::string_view file = library.substr(library.rfind('/') + 1);
    return file.starts_with("libdaploscm.") || file.starts_with("libdaplscm.");
}

} // namespace dapple::registry
