#pragma once

#include "udapl/objects/object.hpp"

#include <dat2/dat_ib_extensions.h>
#include <dat2/dat_iw_extensions.h>
#include <cstdarg>
#include <type_traits>

namespace dapple {

struct ProviderInstance;
class Ep;

/// The variable arguments of dat_extension_op. C++ does not order the arguments of a call, so take
/// them one statement at a time.
class Arguments {
public:
    explicit Arguments(va_list& list) : list_(list) {}

    template <class T>
    T next() {
        if constexpr (std::is_enum_v<T>) {
            return static_cast<T>(va_arg(list_, unsigned));
        } else {
            return va_arg(list_, T);
        }
    }

private:
    va_list& list_;
};

namespace iw {

void create_ssp(Ia& ia, Arguments arguments);
/// DAT_IW_SSP_FREE_OP or DAT_IW_SSP_QUERY_OP.
void on_ssp(Object& ssp, DAT_EXTENDED_OP operation, Arguments arguments);
void connect_socket(Ep& ep, Arguments arguments);

} // namespace iw

namespace ib {

DAT_RETURN fetch_and_add(Ep& ep, Arguments arguments);
DAT_RETURN compare_and_swap(Ep& ep, Arguments arguments);
DAT_RETURN write_with_immediate(Ep& ep, Arguments arguments);
DAT_RETURN send_datagram(Ep& ep, Arguments arguments);
void free_resolution(Ep& ep, Arguments arguments);
void free_destination(Ep& ep, Arguments arguments);
void query_counters(Object& object, Arguments arguments);
void print_counters(Object& object, Arguments arguments);
void open_and_query(ProviderInstance& instance, Arguments arguments);

} // namespace ib
} // namespace dapple
