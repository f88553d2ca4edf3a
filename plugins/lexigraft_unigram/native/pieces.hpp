// The twin of `Pieces.read` and of scores.py.
#pragma once

#include <cmath>

#include "lexigraft/buffer.hpp"
#include "lexigraft/json.hpp"

namespace lexigraft::unigram {

// `score_value` for numbers of up to 19 digits and a small exponent. It gives NaN for the others, which Python reads.
inline double score_value(Text number) {
  static constexpr double kPowers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,
                                       1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19,
                                       1e20, 1e21, 1e22, 1e23, 1e24, 1e25, 1e26, 1e27};
  size_t at = 0;
  auto take = [&](char c) { return at < number.size && number[at] == c && ++at; };
  auto digits = [&](uint64_t& value) {
    size_t start = at;
    for (; at < number.size && uint8_t(number[at] - '0') <= 9; ++at) value = value * 10 + (number[at] - '0');
    return at - start;
  };
  uint64_t significand = 0, power = 0;
  bool negative = take('-'), shrinks = false;
  size_t whole = digits(significand), fraction = take('.') ? digits(significand) : 0;
  if (take('e') || take('E')) {
    if (!(shrinks = take('-'))) take('+');
    if (digits(power) > 3) return NAN;
  }
  if (!whole || whole + fraction > 19 || at < number.size) return NAN;
  int exponent = (shrinks ? -int(power) : int(power)) - int(fraction);
  if (size_t(std::abs(exponent)) >= std::size(kPowers)) return NAN;
  double value = exponent < 0 ? double(significand) / kPowers[-exponent] : double(significand) * kPowers[exponent];
  return negative ? -value : value;
}

template <class T>
nb::bytes to_bytes(const Buffer<T>& buffer) {
  return nb::bytes(buffer.text().data, buffer.text().size);
}

// The pieces end to end, their starts, the scores as written, and their values; or None if Python must look.
inline nb::object read_pieces(nb::handle raw) {
  Borrowed json(raw);
  JsonReader reader(json.text());
  Buffer<uint8_t> text, written;
  Buffer<uint32_t> starts;
  Buffer<double> values;
  text.room(json.text().size), written.room(json.text().size), starts.push(0);
  bool read = reader.each('[', ']', [&] {
    if (!reader.take('[') || !reader.string(text) || !reader.take(',')) return false;
    Text number = reader.number();
    double value = score_value(number);
    starts.push(uint32_t(text.size())), values.push(value);
    written.append(number.data, number.size), written.push(' ');
    return !std::isnan(value) && reader.take(']');
  });
  if (!read) return nb::none();
  return nb::make_tuple(to_bytes(text), to_bytes(starts), to_bytes(written), to_bytes(values));
}

}  // namespace lexigraft::unigram
