// What each file of the driver adds to the module.
#pragma once

#include "lexigraft/kernel.hpp"

namespace lexigraft {

void bind_vocab(nb::module_& module);
void bind_matcher(nb::module_& module);
void bind_cutter(nb::module_& module);
void bind_tasks(nb::module_& module);
void bind_encoder(nb::module_& module);
void bind_counter(nb::module_& module);

}  // namespace lexigraft
