// From Python's code units to UTF-8.
#pragma once

#include <cstddef>
#include <cstdint>

namespace lexigraft {

// Returns the end of what it wrote, or null if there is a surrogate. It may write LG_PADDING bytes past that end.
// `Unit` is uint8_t, uint16_t or uint32_t.
template <class Unit>
uint8_t* to_utf8(const Unit* chars, size_t count, uint8_t* out);

}  // namespace lexigraft
