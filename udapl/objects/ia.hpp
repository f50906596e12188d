#pragma once

#include "udapl/adapter.hpp"
#include "udapl/objects/evd.hpp"

#include <dat2/dat_ib_extensions.h>

namespace dapple {

/// DAT gives the watermark events reasons, but no number of their own.
constexpr auto watermark_event = DAT_ASYNC_ERROR_PROVIDER_INTERNAL_ERROR;

/// Interface adapter: one open of an `Adapter`, and the owner of what is made through it.
class Ia final : public Object {
public:
    static constexpr auto type = DAT_HANDLE_TYPE_IA;
    static constexpr auto invalid_handle = DAT_INVALID_HANDLE_IA;

    static void open(ProviderInstance& instance, DAT_COUNT async_length, DAT_EVD_HANDLE* async_evd,
                     DAT_IA_HANDLE* result);
    void query(DAT_EVD_HANDLE* async_evd, DAT_IA_ATTR_MASK ia_mask, DAT_IA_ATTR* ia_attributes,
               DAT_PROVIDER_ATTR_MASK provider_mask, DAT_PROVIDER_ATTR* provider_attributes);
    void related(const char* other_name, DAT_BOOLEAN* answer);
    void close(DAT_CLOSE_FLAGS flags);

    /// Puts an event on the asynchronous EVD, if there is one and memory allows. It may be called
    /// from any worker.
    [[gnu::noinline]] void report(DAT_EVENT_NUMBER number, const Object& subject,
                                  DAT_COUNT reason) noexcept;

    List<Object, Object>& objects(DAT_HANDLE_TYPE of_type) { return objects_[of_type]; }
    void adopt(Object& object) noexcept;
    void count_free(DAT_HANDLE_TYPE of_type) noexcept;

    std::array<std::uint64_t, DCNT_IA_ALL_COUNTERS> counters{};

private:
    explicit Ia(Adapter& adapter);
    ~Ia() override;

    void set_up_async_evd(DAT_COUNT length, DAT_EVD_HANDLE given);
    bool has_consumer_objects();

    std::array<List<Object, Object>, handle_types> objects_;
    Reference<Evd> async_evd_;
    bool made_async_evd_ = false;
};

} // namespace dapple
