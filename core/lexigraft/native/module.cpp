#include "bindings.hpp"
#include "lexigraft/buffer.hpp"

NB_MODULE(_native, module) {
  using namespace lexigraft;
  nb::set_leak_warnings(false);
  translate_failures();
  module.def("is_kernel", [](nb::handle capsule) { return kernel_in(capsule) != nullptr; }, nb::arg().none());
  bind_vocab(module);
  bind_matcher(module);
  bind_cutter(module);
  bind_tasks(module);
  bind_encoder(module);
  bind_counter(module);
}
