#pragma once

#include "providers/verbs/codec/private_data.hpp"

namespace dapple::verbs {
using Greeting = MarkedData;
} // namespace dapple::verbs
