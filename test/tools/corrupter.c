// Wraps three calls through the profiling interface, so that wrong data arrives.

#include <dat2/udat.h>
#include <stdint.h>

extern __typeof__(dat_ep_post_send) pdat_ep_post_send;
extern __typeof__(dat_ep_post_rdma_write) pdat_ep_post_rdma_write;
extern __typeof__(dat_ep_post_rdma_read) pdat_ep_post_rdma_read;

static void spoil(const DAT_LMR_TRIPLET* source) {
    if (source->segment_length > 4) ((char*)(uintptr_t)source->virtual_address)[3] ^= 1;
}

DAT_RETURN dat_ep_post_send(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* local,
                            DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags) {
    spoil(local);
    return pdat_ep_post_send(ep, count, local, cookie, flags);
}

DAT_RETURN dat_ep_post_rdma_write(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* local,
                                  DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote,
                                  DAT_COMPLETION_FLAGS flags) {
    spoil(local);
    return pdat_ep_post_rdma_write(ep, count, local, cookie, remote, flags);
}

DAT_RETURN dat_ep_post_rdma_read(DAT_EP_HANDLE ep, DAT_COUNT count, DAT_LMR_TRIPLET* local,
                                 DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote,
                                 DAT_COMPLETION_FLAGS flags) {
    DAT_RMR_TRIPLET shifted = *remote;
    shifted.virtual_address++;
    return pdat_ep_post_rdma_read(ep, count, local, cookie, &shifted, flags);
}
