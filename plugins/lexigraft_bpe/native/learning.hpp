// The twin of `take_merges` in learning.py, for the index of the most frequent pairs.
#pragma once

#include "pairs.hpp"

namespace lexigraft::bpe {

// `names` has the symbols from 0 on, in order. The tokens that are made are added to it and to `taken`.
inline nb::bytes take_merges(PairIndex& index, nb::dict names, size_t count, nb::str prefix, nb::set taken,
                             uint64_t min_frequency, size_t max_token_bytes, nb::handle allows, nb::handle advance) {
  auto checked = [](PyObject* object) { return object ? nb::steal(object) : throw nb::python_error(); };
  std::vector<nb::object> tokens;
  for (auto [symbol, token] : names) tokens.push_back(nb::borrow(nb::cast<nb::str>(token)));
  Py_ssize_t prefix_size = PyUnicode_GET_LENGTH(prefix.ptr());
  Buffer<uint32_t> ids;
  for (size_t done = 0, tried = 0; done < count; ++tried) {
    if (tried % 256 == 0 && (advance(done), PyErr_CheckSignals())) throw nb::python_error();
    auto best = index.pop();
    if (!best || std::get<0>(*best) < min_frequency) break;
    auto [frequency, left, right] = *best;
    nb::object rest = tokens.at(right);
    if (prefix_size) {
      if (PyUnicode_Tailmatch(rest.ptr(), prefix.ptr(), 0, PY_SSIZE_T_MAX, -1) != 1) continue;
      rest = checked(PyUnicode_Substring(rest.ptr(), prefix_size, PY_SSIZE_T_MAX));
    }
    nb::object token = checked(PyUnicode_Concat(tokens.at(left).ptr(), rest.ptr()));
    if (taken.contains(token) || (!allows.is_none() && !nb::bool_(allows(left, right, token)))) continue;
    if (size_t(PyUnicode_GET_LENGTH(token.ptr())) > max_token_bytes / 4 &&
        nb::len(checked(PyUnicode_AsUTF8String(token.ptr()))) > max_token_bytes)
      continue;
    uint32_t symbol = uint32_t(tokens.size());
    taken.add(token), names[nb::int_(symbol)] = token, tokens.push_back(std::move(token));
    ids.push(left), ids.push(right), ids.push(symbol);
    if (++done < count) index.merge();
  }
  return nb::bytes(ids.text().data, ids.text().size);
}

}  // namespace lexigraft::bpe
