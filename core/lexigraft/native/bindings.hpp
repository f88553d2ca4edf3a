// What each file of the driver adds to the module.
#pragma once

#include "lexigraft/kernel.hpp"

namespace lexigraft {

void bind_vocab(nb::module_& module);

inline nb::str to_str(Text text) { return nb::str(text.view().data(), text.size); }

}  // namespace lexigraft
