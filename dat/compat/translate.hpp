// Values and structures between DAT 1.2 and 2.0. `up` gives the 2.0 form and `down` the 1.2 form.
#pragma once

#include <dat2/udat.h>

#include <initializer_list>
#include <optional>

namespace dapple::v1 {

// From here on a structure's plain name is 1.2's, and 2.0's is written with a leading "::".
// Functions, macros and the remaining constants are 2.0's.
#include <dat/dat_layouts.h>

// The 1.2 values of macros that 2.0 also defines.
inline constexpr DAT_IA_ATTR_MASK all_ia_fields = 0x7FFFFFFFF;
inline constexpr DAT_PROVIDER_ATTR_MASK all_provider_fields = 0x3FFFFFF;
inline constexpr DAT_EP_PARAM_MASK all_ep_fields = 0x7FFFF7FF;

/// The longest list of segments that a post can translate. Adapters report no more than this.
inline constexpr DAT_COUNT max_segments = 256;

DAT_RETURN result_down(DAT_RETURN result);
DAT_RETURN result_up(DAT_RETURN result);

/// For a call to which 2.0 added parameters, at the positions in `added`, in rising order: makes a
/// subtype that names a parameter count as the 1.2 call does. The result is still 2.0's.
DAT_RETURN without_parameters(DAT_RETURN result, std::initializer_list<unsigned> added);

DAT_EP_PARAM_MASK ep_mask_up(DAT_EP_PARAM_MASK mask);

/// Empty if the length does not fit 32 bits.
std::optional<::DAT_LMR_TRIPLET> up(const DAT_LMR_TRIPLET& segment);

/// The lengths in these are upper bounds, and are cut to what 32 bits can say.
::DAT_RMR_TRIPLET up(const DAT_RMR_TRIPLET& segment);
::DAT_EP_ATTR up(const DAT_EP_ATTR& attr);
::DAT_EP_PARAM up(const DAT_EP_PARAM& param);

/// Only for a software event.
::DAT_EVENT up(const DAT_EVENT& event);

DAT_EP_STATE down(DAT_EP_STATE state);
DAT_EVENT down(const ::DAT_EVENT& event);
DAT_IA_ATTR down(const ::DAT_IA_ATTR& attr);
DAT_PROVIDER_ATTR down(const ::DAT_PROVIDER_ATTR& attr);
DAT_EP_PARAM down(const ::DAT_EP_PARAM& param);
DAT_LMR_PARAM down(const ::DAT_LMR_PARAM& param);
DAT_RMR_PARAM down(const ::DAT_RMR_PARAM& param);
DAT_CNO_PARAM down(const ::DAT_CNO_PARAM& param);
DAT_SRQ_PARAM down(DAT_SRQ_PARAM param);

} // namespace dapple::v1
