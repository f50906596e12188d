// What the headers give as a macro or as inline functions, as real symbols for other languages.
// C programs keep the inline forms, with which they also run on OFA's registry.

// NOLINTBEGIN(readability-identifier-naming)
#define dat_iw_ssp_create inline_ssp_create
#define dat_iw_ssp_free inline_ssp_free
#define dat_iw_ssp_query inline_ssp_query
#define dat_iw_socket_connect inline_socket_connect
// NOLINTEND(readability-identifier-naming)
#include <dat2/dat_iw_extensions.h>
#undef dat_iw_ssp_create
#undef dat_iw_ssp_free
#undef dat_iw_ssp_query
#undef dat_iw_socket_connect

extern "C" {

DAT_RETURN(dat_ia_open)
(const char* name, DAT_COUNT async_qlen, DAT_EVD_HANDLE* async_evd, DAT_IA_HANDLE* ia) {
    return dat_ia_open(name, async_qlen, async_evd, ia);
}

DAT_RETURN dat_iw_ssp_create(DAT_IA_HANDLE ia, DAT_IW_SOCKET socket_id, DAT_EP_HANDLE ep,
                             DAT_EVD_HANDLE evd, const void* final_message,
                             DAT_COUNT final_message_size, DAT_IW_SSP_HANDLE* ssp) {
    return inline_ssp_create(ia, socket_id, ep, evd, final_message, final_message_size, ssp);
}

DAT_RETURN dat_iw_ssp_free(DAT_IW_SSP_HANDLE ssp) {
    return inline_ssp_free(ssp);
}

DAT_RETURN dat_iw_ssp_query(DAT_IW_SSP_HANDLE ssp, DAT_IW_SSP_PARAM_MASK mask,
                            DAT_IW_SSP_PARAM* param) {
    return inline_ssp_query(ssp, mask, param);
}

DAT_RETURN dat_iw_socket_connect(DAT_EP_HANDLE ep, DAT_IW_SOCKET socket_id, DAT_TIMEOUT timeout,
                                 DAT_COUNT private_data_size, const void* private_data) {
    return inline_socket_connect(ep, socket_id, timeout, private_data_size, private_data);
}

} // extern "C"
