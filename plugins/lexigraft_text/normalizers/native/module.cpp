// Each function returns the capsule of one normalizer. A `table` is `lexigraft_text.unicode.table`.
#include <nanobind/stl/string_view.h>

#include "bert.hpp"
#include "byte_level.hpp"
#include "ends.hpp"
#include "forms.hpp"
#include "precompiled.hpp"
#include "replace.hpp"

using namespace lexigraft;
using namespace lexigraft::normalizers;
using std::make_unique;
using std::string_view;

static Text text_of(const nb::bytes& bytes) { return string_view(bytes.c_str(), bytes.size()); }

NB_MODULE(_native, m) {
  nb::set_leak_warnings(false);

  m.def("character_map", [](nb::dict changes) {
    auto table = make_unique<CharTable>();
    for (auto [key, value] : changes) {
      uint32_t c = char_at(nb::cast<string_view>(key), 0);
      table->replace(c, c, nb::cast<string_view>(value));
    }
    table->index();
    return rewrite_kernel(std::move(table), LG_ADJACENT);
  });
  m.def("normal_form", [](nb::callable table, bool compatible, bool composed) {
    return rewrite_kernel(make_unique<NormalForm>(UnicodeTables(table), compatible, composed), LG_LOCAL);
  });
  m.def("bert", [](nb::callable table, bool clean_text, bool chinese, bool strip_accents, bool lowercase) {
    auto bert = make_unique<Bert>(UnicodeTables(table), clean_text, chinese, strip_accents, lowercase);
    return rewrite_kernel(std::move(bert), LG_LOCAL);
  });
  m.def("precompiled", [](nb::callable table, nb::bytes trie, nb::bytes values) {
    return rewrite_kernel(make_unique<Precompiled>(UnicodeTables(table), text_of(trie), text_of(values)), LG_LOCAL);
  });
  m.def("replace_string", [](string_view pattern, string_view content) {
    auto replacer = make_unique<StringReplacer>(pattern, content);
    uint32_t flags = replacer->flags();
    return rewrite_kernel(std::move(replacer), flags);
  });
  m.def("replace_runs", [](string_view chars, size_t least, string_view content) {
    return rewrite_kernel(make_unique<RunReplacer>(chars, least, content), least <= 32 ? LG_LOCAL : 0);
  });
  m.def("strip", [](nb::callable table, bool left, bool right) {
    return rewrite_kernel(make_unique<Strip>(UnicodeTables(table), left, right), LG_LOCAL);
  });
  m.def("prepend", [](string_view prefix) { return rewrite_kernel(make_unique<Prepend>(prefix), LG_ADJACENT); });
  m.def("byte_level",
        [](string_view alphabet) { return rewrite_kernel(make_unique<ByteLevel>(alphabet), LG_ADJACENT); });
}
