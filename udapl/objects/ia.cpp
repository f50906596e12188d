#include "udapl/objects/ia.hpp"

#include "udapl/objects/ep.hpp"

namespace dapple {
namespace {

/// Whatever relies on an object comes before it.
constexpr std::array destruction_order{
    DAT_HANDLE_TYPE_PSP, DAT_HANDLE_TYPE_RSP, DAT_HANDLE_TYPE_CSP, DAT_HANDLE_TYPE_EXTENSION_BASE,
    DAT_HANDLE_TYPE_CR,  DAT_HANDLE_TYPE_EP,  DAT_HANDLE_TYPE_SRQ, DAT_HANDLE_TYPE_RMR,
    DAT_HANDLE_TYPE_LMR, DAT_HANDLE_TYPE_EVD, DAT_HANDLE_TYPE_CNO, DAT_HANDLE_TYPE_PZ};

struct LifeCounters {
    DAT_HANDLE_TYPE type;
    DAT_IA_COUNTERS created;
    DAT_IA_COUNTERS freed;
};

constexpr std::array<LifeCounters, 8> life_counters{{
    {DAT_HANDLE_TYPE_PZ, DCNT_IA_PZ_CREATE, DCNT_IA_PZ_FREE},
    {DAT_HANDLE_TYPE_LMR, DCNT_IA_LMR_CREATE, DCNT_IA_LMR_FREE},
    {DAT_HANDLE_TYPE_RMR, DCNT_IA_RMR_CREATE, DCNT_IA_RMR_FREE},
    {DAT_HANDLE_TYPE_PSP, DCNT_IA_PSP_CREATE, DCNT_IA_PSP_FREE},
    {DAT_HANDLE_TYPE_RSP, DCNT_IA_RSP_CREATE, DCNT_IA_RSP_FREE},
    {DAT_HANDLE_TYPE_EVD, DCNT_IA_EVD_CREATE, DCNT_IA_EVD_FREE},
    {DAT_HANDLE_TYPE_EP, DCNT_IA_EP_CREATE, DCNT_IA_EP_FREE},
    {DAT_HANDLE_TYPE_SRQ, DCNT_IA_SRQ_CREATE, DCNT_IA_SRQ_FREE},
}};

/// Closes the adapter if no IA has it open.
void close_if_unused(ProviderInstance& instance) {
    // Closing unlocks, and an open that slips in meanwhile makes an adapter of its own.
    if (instance.adapter && instance.adapter->ias.empty())
        delete std::exchange(instance.adapter, nullptr);
}

} // namespace

Ia::Ia(Adapter& adapter) : Object(adapter, *this) {
    adapter.ias.push_back(*this);
}

Ia::~Ia() {
    async_evd_.reset();
    for (const DAT_HANDLE_TYPE of_type : destruction_order) {
        while (!objects_[of_type].empty()) delete &objects_[of_type].front();
    }
}

void Ia::open(ProviderInstance& instance, DAT_COUNT async_length, DAT_EVD_HANDLE* async_evd,
              DAT_IA_HANDLE* result) {
    require_argument(async_evd != nullptr, 3);
    require_argument(result != nullptr, 4);
    Ia* ia = nullptr;
    try {
        if (!instance.adapter) instance.adapter = new Adapter(instance);
        ia = new Ia(*instance.adapter);
        ia->set_up_async_evd(async_length, *async_evd);
    } catch (const std::exception&) {
        delete ia;
        close_if_unused(instance);
        throw;
    }
    *async_evd = ia->async_evd_ ? ia->async_evd_.handle() : DAT_EVD_OUT_OF_SCOPE;
    *result = ia->handle();
}

void Ia::set_up_async_evd(DAT_COUNT length, DAT_EVD_HANDLE given) {
    if (given == DAT_EVD_ASYNC_EXISTS) return;
    if (given) {
        return async_evd_.reset(
            &Evd::for_stream(*this, given, DAT_EVD_ASYNC_FLAG, DAT_INVALID_HANDLE_EVD_ASYNC));
    }
    require_argument(length >= 0, 2);
    Evd::create(*this, std::max(length, 1), DAT_HANDLE_NULL, DAT_EVD_ASYNC_FLAG, &given);
    async_evd_.reset(&argument<Evd>(given));
    made_async_evd_ = true;
}

void Ia::query(DAT_EVD_HANDLE* async_evd, DAT_IA_ATTR_MASK ia_mask, DAT_IA_ATTR* ia_attributes,
               DAT_PROVIDER_ATTR_MASK provider_mask, DAT_PROVIDER_ATTR* provider_attributes) {
    require_argument((ia_mask & ~DAT_IA_FIELD_ALL) == 0, 3);
    require_argument(ia_attributes || ia_mask == 0, 4);
    require_argument((provider_mask & ~DAT_PROVIDER_FIELD_ALL) == 0, 5);
    require_argument(provider_attributes || provider_mask == 0, 6);
    store_if_wanted(async_evd, async_evd_ ? async_evd_.handle() : DAT_EVD_OUT_OF_SCOPE);
    if (ia_attributes) adapter().describe(*ia_attributes);
    if (provider_attributes) adapter().describe(*provider_attributes);
}

/// Dapple has no high availability, so no other adapter can stand in for this one.
void Ia::related(const char* other_name, DAT_BOOLEAN* answer) {
    require_argument(other_name != nullptr, 2);
    require_argument(answer != nullptr, 3);
    *answer = DAT_FALSE;
}

void Ia::close(DAT_CLOSE_FLAGS flags) {
    require_argument(flags == DAT_CLOSE_ABRUPT_FLAG || flags == DAT_CLOSE_GRACEFUL_FLAG, 2);
    require(flags == DAT_CLOSE_ABRUPT_FLAG || !has_consumer_objects(), DAT_INVALID_STATE,
            DAT_INVALID_STATE_IA_IN_USE);
    // The agents' thread cannot wait for its own end.
    const bool last = &adapter().ias.front() == &adapter().ias.back();
    require(!last || !adapter().agents.run_on_this_thread(), DAT_INVALID_STATE,
            DAT_INVALID_STATE_IA_IN_USE);
    ProviderInstance& instance = adapter().instance;
    delete this;
    close_if_unused(instance);
}

bool Ia::has_consumer_objects() {
    const auto is_consumers = [this](const Object& object) {
        switch (object.handle_type()) {
        case DAT_HANDLE_TYPE_CR: return false;
        case DAT_HANDLE_TYPE_EP: return !static_cast<const Ep&>(object).is_tentative();
        default: return !made_async_evd_ || &object != async_evd_.get();
        }
    };
    return std::ranges::any_of(objects_, [&](const auto& list) {
        return std::any_of(list.begin(), list.end(), is_consumers);
    });
}

void Ia::report(DAT_EVENT_NUMBER number, const Object& subject, DAT_COUNT reason) noexcept {
    std::atomic_ref(counters[DCNT_IA_ASYNC_ERROR]).fetch_add(1, std::memory_order_relaxed);
    if (!async_evd_) return;
    try {
        async_evd_->announce(adapter().works->take(Operation::notice), number,
                             {.asynch_error_event_data = {subject.handle(), reason}});
    } catch (const std::bad_alloc&) {
        log::error("no memory for an asynchronous event");
    }
}

void Ia::adopt(Object& object) noexcept {
    objects_[object.handle_type()].push_back(object);
    const auto* row = std::ranges::find(life_counters, object.handle_type(), &LifeCounters::type);
    if (row != life_counters.end()) ++counters[row->created];
}

void Ia::count_free(DAT_HANDLE_TYPE of_type) noexcept {
    const auto* row = std::ranges::find(life_counters, of_type, &LifeCounters::type);
    if (row != life_counters.end()) ++counters[row->freed];
}

} // namespace dapple
