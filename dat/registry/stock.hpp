// What the adapter names in OFA's own dat.conf files stand for. Nothing here does I/O.
#pragma once

#include <string>
#include <string_view>

namespace dapple::registry {

/// Whether a name is of OFA's families, `ofa-v2-*` and `OpenIB-*`.
bool is_stock(std::string_view name);

/// Field 7 of a stock name, such as "mlx4_0 2" for ofa-v2-mlx4_0-2u.
std::string stock_place(std::string_view name);

/// Whether OFA's file gives a stock name to libdaploscm.
bool is_stock_scm(std::string_view name);

/// Whether field 5 names libdaploscm, or its forerunner for DAT 1.2.
bool is_scm_library(std::string_view library);

} // namespace dapple::registry
