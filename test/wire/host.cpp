#include "test/wire/host.hpp"

#include <sanitizer/asan_interface.h>
#include <boost/algorithm/hex.hpp>
#include <cstdlib>
#include <cstring>
#include <random>
#include <stdexcept>

namespace dapple::rig {
namespace {

constexpr std::size_t guard_size = 256;
constexpr std::byte blank{0xA5};

bool is_blank(Bytes bytes) {
    return bytes[0] == blank && std::memcmp(bytes.data(), &bytes[1], bytes.size() - 1) == 0;
}

DAT_EVD_HANDLE make_evd(const Host& host, DAT_COUNT length, unsigned streams) {
    DAT_EVD_HANDLE evd = nullptr;
    check(dat_evd_create(host.ia, length, nullptr, DAT_EVD_FLAGS(streams), &evd));
    return evd;
}

void* pointer_to(Bytes private_data) {
    return const_cast<std::byte*>(private_data.data());
}

DAT_EP_PARAM query(DAT_EP_HANDLE ep) {
    DAT_EP_PARAM parameters{};
    check(dat_ep_query(ep, DAT_EP_FIELD_ALL, &parameters));
    return parameters;
}

} // namespace

void insist(bool condition, const char* expectation) {
    if (!condition) throw std::runtime_error(fmt::format("expected {}", expectation));
}

void check(DAT_RETURN result, const char* file, int line) {
    if (result == DAT_SUCCESS) return;
    const char* type = "";
    const char* subtype = "";
    dat_strerror(result, &type, &subtype);
    throw std::runtime_error(fmt::format("{}:{}: {} {}", file, line, type, subtype));
}

Data hex(std::string_view digits) {
    std::string packed(digits);
    std::erase(packed, ' ');
    return text(boost::algorithm::unhex(packed));
}

Data text(std::string_view characters) {
    return Data() + std::as_bytes(std::span(characters));
}

Data noise(std::size_t size, unsigned seed) {
    std::mt19937 random(seed);
    Data data(size);
    for (std::byte& byte : data) byte = std::byte(random());
    return data;
}

void operator+=(Data& front, Bytes back) {
    front.insert(front.end(), back.begin(), back.end());
}

Data operator+(Data front, Bytes back) {
    front += back;
    return front;
}

os::Address loopback(std::uint16_t port) {
    const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    return os::Address::from(reinterpret_cast<const sockaddr*>(&address)).value();
}

Variable::Variable(const char* name, const char* value) : name_(name) {
    setenv(name, value, 1);
}

Variable::~Variable() {
    unsetenv(name_);
}

Host::Host(const char* adapter) {
    DAT_EVD_HANDLE async = nullptr;
    check(dat_ia_open(adapter, 8, &async, &ia));
    pz = make_zone();
    arrivals = make_evd(*this, backlog, DAT_EVD_CR_FLAG);
    DAT_CONN_QUAL qualifier = 0;
    DAT_PSP_HANDLE psp = nullptr;
    check(dat_psp_create_any(ia, &qualifier, arrivals, DAT_PSP_CONSUMER_FLAG, &psp));
    port = static_cast<std::uint16_t>(qualifier);
}

DAT_PZ_HANDLE Host::make_zone() const {
    DAT_PZ_HANDLE zone = nullptr;
    check(dat_pz_create(ia, &zone));
    return zone;
}

DAT_CR_HANDLE Host::next_request() const {
    return next_event(arrivals).event_data.cr_arrival_event_data.cr_handle;
}

bool Host::has_request() const {
    return take_event(arrivals);
}

Memory::Memory(const Host& host, std::size_t size, DAT_MEM_PRIV_FLAGS rights, DAT_PZ_HANDLE zone,
               DAT_VA_TYPE addressing)
    : size_(size), storage_(size + 2 * guard_size, blank) {
    check(dat_lmr_create(host.ia, DAT_MEM_TYPE_VIRTUAL, {.for_va = &storage_[guard_size]}, size,
                         zone ? zone : host.pz, rights, addressing, &lmr, &local_key_, &key,
                         nullptr, &address));
    set_guards(true);
}

Memory::~Memory() {
    if (lmr) dat_lmr_free(lmr);
    set_guards(false);
}

void Memory::set_guards(bool on) const {
    ASAN_UNPOISON_MEMORY_REGION(storage_.data(), storage_.size());
    if (!on) return;
    ASAN_POISON_MEMORY_REGION(storage_.data(), lmr ? guard_size : storage_.size());
    ASAN_POISON_MEMORY_REGION(&storage_[guard_size + size_], guard_size);
}

void Memory::revoke() {
    if (lmr) check(dat_lmr_free(std::exchange(lmr, nullptr)));
    set_guards(true);
}

void Memory::fill(Bytes content) {
    std::ranges::copy(content, &storage_[guard_size]);
}

Data Memory::first(std::size_t size) const {
    return Data() + Bytes(storage_).subspan(guard_size, size);
}

DAT_LMR_TRIPLET Memory::part(std::size_t offset, std::size_t size) const {
    return {address + offset, static_cast<DAT_SEG_LENGTH>(size), local_key_};
}

bool Memory::untouched_from(std::size_t offset) const {
    set_guards(false);
    const Bytes all(storage_);
    const bool intact =
        is_blank(all.first(guard_size)) && is_blank(all.subspan(guard_size + offset));
    set_guards(true);
    return intact;
}

Endpoint::Endpoint(const Host& host, DAT_COUNT ord)
    : receives(make_evd(host, depth, DAT_EVD_DTO_FLAG)),
      requests(make_evd(host, depth, DAT_EVD_DTO_FLAG | DAT_EVD_RMR_BIND_FLAG)),
      changes(make_evd(host, 4, DAT_EVD_CONNECTION_FLAG)),
      pz_(host.pz) {
    const DAT_EP_ATTR attributes{.service_type = DAT_SERVICE_TYPE_RC,
                                 .max_recv_dtos = depth,
                                 .max_request_dtos = depth,
                                 .max_recv_iov = 2,
                                 .max_request_iov = 2,
                                 .max_rdma_read_in = 4,
                                 .max_rdma_read_out = ord,
                                 .srq_soft_hw = DAT_HW_DEFAULT};
    check(dat_ep_create(host.ia, pz_, receives, requests, changes, &attributes, &handle));
}

Endpoint::~Endpoint() {
    dat_ep_free(handle);
    if (window_) dat_rmr_free(window_);
    for (DAT_EVD_HANDLE evd : {receives, requests, changes}) dat_evd_free(evd);
}

void Endpoint::connect(std::uint16_t port, Bytes private_data) const {
    check(dat_ep_connect(handle, loopback(0).get(), port, DAT_TIMEOUT_INFINITE,
                         static_cast<DAT_COUNT>(private_data.size()), pointer_to(private_data),
                         DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG));
}

void Endpoint::accept(DAT_CR_HANDLE request, Bytes private_data) const {
    check(dat_cr_accept(request, handle, static_cast<DAT_COUNT>(private_data.size()),
                        pointer_to(private_data)));
}

void Endpoint::post_receive(DAT_LMR_TRIPLET sink) const {
    check(dat_ep_post_recv(handle, 1, &sink, {}, DAT_COMPLETION_DEFAULT_FLAG));
}

void Endpoint::post_send(DAT_LMR_TRIPLET source) const {
    check(dat_ep_post_send(handle, 1, &source, {}, DAT_COMPLETION_DEFAULT_FLAG));
}

void Endpoint::post_read(DAT_LMR_TRIPLET sink, DAT_RMR_CONTEXT key, DAT_VADDR address) const {
    const DAT_RMR_TRIPLET source{address, sink.segment_length, key};
    check(dat_ep_post_rdma_read(handle, 1, &sink, {}, &source, DAT_COMPLETION_DEFAULT_FLAG));
}

DAT_RMR_CONTEXT Endpoint::bind(const Memory& memory) {
    if (!window_) check(dat_rmr_create_for_ep(pz_, &window_));
    const DAT_LMR_TRIPLET range = memory.all();
    DAT_RMR_CONTEXT key = 0;
    check(dat_rmr_bind(window_, memory.lmr, &range, every_right, DAT_VA_TYPE_ZB, handle, {},
                       DAT_COMPLETION_DEFAULT_FLAG, &key));
    return key;
}

DAT_EVENT_NUMBER Endpoint::next_change() const {
    return next_event(changes).event_number;
}

Completion Endpoint::next_receive() const {
    return next_event(receives).event_data.dto_completion_event_data;
}

Completion Endpoint::next_request() const {
    return next_event(requests).event_data.dto_completion_event_data;
}

DAT_EP_STATE Endpoint::state() const {
    return query(handle).ep_state;
}

std::string Endpoint::path() const {
    const DAT_EP_ATTR attributes = query(handle).ep_attr;
    for (const auto& [name, value] :
         std::span(attributes.ep_provider_specific, attributes.ep_provider_specific_count)) {
        if (std::strcmp(name, "DAPPLE_PATH") == 0) return value;
    }
    return {};
}

DAT_EVENT next_event(DAT_EVD_HANDLE evd) {
    DAT_EVENT event{};
    DAT_COUNT more = 0;
    DAT_RETURN result = DAT_SUCCESS;
    const Time deadline = Clock::now() + patience;
    do { // libFuzzer's clock is a signal
        result = dat_evd_wait(evd, patience / 1us, 1, &event, &more);
    } while (DAT_GET_TYPE(result) == DAT_INTERRUPTED_CALL && Clock::now() < deadline);
    check(result);
    return event;
}

bool take_event(DAT_EVD_HANDLE evd) {
    DAT_EVENT event;
    return dat_evd_dequeue(evd, &event) == DAT_SUCCESS;
}

} // namespace dapple::rig
