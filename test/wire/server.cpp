#include "test/wire/server.hpp"

#include <sanitizer/asan_interface.h>
#include <cstring>

namespace dapple::test {
namespace {

constexpr std::uint8_t unwritten = 0xA5; // not zero, which a peer sends most

} // namespace

ScopedBuffer::ScopedBuffer(const Host& host, std::size_t its_size, DAT_MEM_PRIV_FLAGS rights,
                           DAT_PZ_HANDLE zone, DAT_VA_TYPE addressing)
    : Memory(its_size), ia_(host.ia) {
    std::memset(data, unwritten, size);
    OK(host.create_lmr(*this, DAT_MEM_TYPE_VIRTUAL, {.for_va = data}, rights, addressing, zone));
    if (addressing == DAT_VA_TYPE_ZB) origin = as_number(data);
    set_poison(true);
}

ScopedBuffer::~ScopedBuffer() {
    if (lmr) dat_lmr_free(lmr);
    set_poison(false);
}

void ScopedBuffer::set_poison(bool on) const {
    ASAN_UNPOISON_MEMORY_REGION(data - guard_size, size + 2 * guard_size);
    if (!on) return;
    ASAN_POISON_MEMORY_REGION(data - guard_size, lmr ? guard_size : guard_size + size);
    ASAN_POISON_MEMORY_REGION(data + size, guard_size);
}

void ScopedBuffer::revoke() {
    if (lmr) OK(dat_lmr_free(std::exchange(lmr, nullptr)));
    set_poison(true);
}

void ScopedBuffer::store(Bytes content) {
    std::memcpy(data, content.data(), content.size());
    OK(dat_lmr_sync_rdma_read(ia_, nullptr, 0));
}

Data ScopedBuffer::first(std::size_t length) const {
    OK(dat_lmr_sync_rdma_write(ia_, nullptr, 0));
    return Data() + std::as_bytes(bytes().first(length));
}

bool ScopedBuffer::untouched_from(std::size_t offset) const {
    OK(dat_lmr_sync_rdma_write(ia_, nullptr, 0));
    set_poison(false);
    const bool intact = Memory::guards_intact() && slice(offset, size - offset).blank(unwritten);
    set_poison(true);
    return intact;
}

ScopedEndpoint::ScopedEndpoint(const Host& host, DAT_COUNT ord)
    : Endpoint(host.Adapter::make_ep(
          {.service_type = DAT_SERVICE_TYPE_RC,
           .max_recv_dtos = depth,
           .max_request_dtos = depth,
           .max_recv_iov = 2,
           .max_request_iov = 2,
           .max_rdma_read_in = 4,
           .max_rdma_read_out = ord,
           .srq_soft_hw = DAT_HW_DEFAULT},
          {.receives = host.make_evd(DAT_EVD_DTO_FLAG, depth),
           .requests = host.make_evd(DAT_EVD_DTO_FLAG | DAT_EVD_RMR_BIND_FLAG, depth),
           .connections = host.make_evd(DAT_EVD_CONNECTION_FLAG, 4)})),
      pz_(host.pz) {}

ScopedEndpoint::~ScopedEndpoint() {
    dat_ep_free(handle);
    if (window_) dat_rmr_free(window_);
    for (DAT_EVD_HANDLE evd : {receives, requests, connections}) dat_evd_free(evd);
}

DAT_RMR_CONTEXT ScopedEndpoint::bind(const Buffer& buffer) {
    if (!window_) OK(dat_rmr_create_for_ep(pz_, &window_));
    const DAT_LMR_TRIPLET range = buffer.local();
    DAT_RMR_CONTEXT key = 0;
    OK(dat_rmr_bind(window_, buffer.lmr, &range, every_right, DAT_VA_TYPE_ZB, handle, {}, no_flags,
                    &key));
    return key;
}

} // namespace dapple::test
