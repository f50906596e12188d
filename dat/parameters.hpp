// Lets a definition take its parameters' types from a declaration in the public headers.
#pragma once

#include <dat2/dat_error.h>

#include <boost/preprocessor/punctuation/comma_if.hpp>
#include <boost/preprocessor/seq/for_each_i.hpp>
#include <boost/preprocessor/variadic/to_seq.hpp>
#include <tuple>

namespace dapple {

template <typename... Parameters>
std::tuple<Parameters...> parameters_of(DAT_RETURN (*)(Parameters...));

template <typename Function, std::size_t index>
using Parameter = std::tuple_element_t<index, decltype(parameters_of(std::declval<Function*>()))>;

} // namespace dapple

/// DAPPLE_PARAMETERS(dat_pz_create, ia, pz) stands for `DAT_IA_HANDLE ia, DAT_PZ_HANDLE* pz`.
#define DAPPLE_PARAMETERS(function, ...) \
    BOOST_PP_SEQ_FOR_EACH_I(DAPPLE_PARAMETER, function, BOOST_PP_VARIADIC_TO_SEQ(__VA_ARGS__))
#define DAPPLE_PARAMETER(r, function, index, name) \
    BOOST_PP_COMMA_IF(index) dapple::Parameter<decltype(function), index> name
