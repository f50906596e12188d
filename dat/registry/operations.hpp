// The calls that the registry answers itself, with their public signatures.
#pragma once

#include <dat2/dat_registry.h>

#include "dat/registry/support.hpp"

namespace dapple::registry {

DAT_RETURN ia_openv(DAT_NAME_PTR name, DAT_COUNT async_qlen, DAT_EVD_HANDLE* async_evd,
                    DAT_IA_HANDLE* ia, DAT_UINT32 major, DAT_UINT32 minor, DAT_BOOLEAN thread_safe);

/// The same for a DAT 1.2 program.
DAT_RETURN ia_openv_translated(DAT_NAME_PTR name, DAT_COUNT async_qlen, DAT_EVD_HANDLE* async_evd,
                               DAT_IA_HANDLE* ia, DAT_UINT32 major, DAT_UINT32 minor,
                               DAT_BOOLEAN thread_safe);

DAT_RETURN ia_close(DAT_IA_HANDLE ia, DAT_CLOSE_FLAGS flags);

DAT_RETURN list_providers(DAT_COUNT capacity, DAT_COUNT* count, DAT_PROVIDER_INFO* list[]);

/// The same for a DAT 1.2 program, which sees each name once, as version 1.2.
DAT_RETURN list_providers_translated(DAT_COUNT capacity, DAT_COUNT* count,
                                     DAT_PROVIDER_INFO* list[]);

DAT_RETURN providers_related(DAT_NAME_PTR first, DAT_NAME_PTR second,
                             DAT_HA_RELATIONSHIP* relationship);

/// An extension's open. `args` starts with the adapter's name and the place for its handle.
DAT_RETURN extension_open(DAT_EXTENDED_OP op, va_list args);

DAT_RETURN extension_close(DAT_IA_HANDLE ia, DAT_EXTENDED_OP op, va_list args);

/// Calls a slot of a provider's table, which may be empty.
template <typename Slot, typename... Args>
inline DAT_RETURN call_slot(Slot slot, Args... args) {
    return slot ? slot(args...) : error(DAT_NOT_IMPLEMENTED);
}

} // namespace dapple::registry
