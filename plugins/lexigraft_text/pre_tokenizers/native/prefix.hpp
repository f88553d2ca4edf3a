// The twin of prefix.py.
#pragma once

#include "lexigraft/kernel.hpp"

namespace lexigraft {

struct PrefixIfMissing {
  uint32_t prefix;

  int rewrite(Text text, Output<uint8_t> out, Output<lg_edit> edits) const {
    size_t first_size = 0;
    uint32_t first = text.size ? next_char(text.data, first_size) : prefix;
    if (first == ' ' || first == prefix) return LG_UNCHANGED;
    uint8_t spelt[4];
    out.append(spelt, size_t(put_char(spelt, prefix) - spelt));
    if (edits) edits.push({{0, uint32_t(first_size)}, {0, uint32_t(out.size() + first_size)}});
    out.append(text.data, text.size);
    return LG_OK;
  }
};

}  // namespace lexigraft
