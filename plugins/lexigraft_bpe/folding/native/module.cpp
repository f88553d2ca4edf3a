// The twin of _Folder in __init__.py.
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <queue>
#include <tuple>
#include <unordered_map>
#include <unordered_set>

#include "../../native/numbering.hpp"
#include "lexigraft/json.hpp"

namespace lexigraft::bpe {
namespace {

class Folder {
 public:
  Folder(nb::dict vocab, nb::handle merges_object, const std::vector<std::pair<uint32_t, uint32_t>>& ties,
         std::string prefix, std::string suffix, const std::vector<std::string>& forbidden, uint32_t first_id)
      : prefix_(std::move(prefix)),
        suffix_(std::move(suffix)),
        forbidden_(forbidden.begin(), forbidden.end()),
        names_(first_id) {
    for (auto [token, id] : vocab)
      names_.at(nb::cast<uint32_t>(id)) =
          &ids_.emplace(nb::cast<std::string>(token), nb::cast<uint32_t>(id)).first->first;
    Borrowed merges(merges_object);
    auto tie = ties.begin();
    for (; next_rank_ < merges.count<uint32_t>() / 3; ++next_rank_) {
      const uint32_t* merge = merges.data<uint32_t>() + 3 * size_t{next_rank_};
      if (merge[2] >= names_.size() || !names_[merge[2]]) throw nb::value_error("a merge makes no token");
      while (tie != ties.end() && tie->second <= next_rank_) ++tie;
      enter(merge[0], merge[1], {tie != ties.end() && tie->first <= next_rank_ ? tie->first : next_rank_, merge[2]});
    }
  }

  // False if a word would need a forbidden token.
  bool fold(const std::vector<std::string>& words) {
    return std::all_of(words.begin(), words.end(), [&](const std::string& word) { return fold_word(word); });
  }

  std::vector<std::string> new_tokens;
  std::vector<uint32_t> new_merges;

 private:
  static constexpr uint32_t kNone = UINT32_MAX;
  static constexpr size_t kFewPieces = 16;
  struct Merge {
    uint32_t rank, made;
  };

  bool fold_word(const std::string& word) {
    pieces_.clear();
    for (size_t at = 0, end; at < word.size(); at = end) {
      end = std::min(word.size(), at + char_size(uint8_t(word[at])));
      pieces_.push_back(id_of((at ? prefix_ : "") + word.substr(at, end - at) + (end == word.size() ? suffix_ : "")));
      if (pieces_.back() == kNone) return false;
    }
    for (apply_merges(); pieces_.size() > 1; apply_merges()) {
      size_t first = kNone, joins = pieces_.size() - 1;
      for (size_t at = 0; at < joins; ++at) {
        std::string token = joined(at);
        if (forbidden_.count(token)) continue;
        if (first == kNone) first = at;
        if (ids_.count(token)) {
          first = at;
          break;
        }
      }
      if (first == kNone) return false;
      for (size_t at = first; at < (pieces_.size() <= kFewPieces ? first + 1 : joins); at += 2) {
        std::string token = joined(at);
        if (forbidden_.count(token) || merge_of(pieces_[at], pieces_[at + 1])) continue;
        uint32_t made = id_of(token);
        enter(pieces_[at], pieces_[at + 1], {next_rank_++, made});
        new_merges.insert(new_merges.end(), {pieces_[at], pieces_[at + 1], made});
      }
    }
    return true;
  }

  // As apply_merges in merging.py.
  void apply_merges() {
    uint32_t size = uint32_t(pieces_.size());
    after_.resize(size), before_.resize(size);
    for (uint32_t at = 0; at < size; ++at) after_[at] = at + 1, before_[at] = at - 1;
    auto merge_at = [&](uint32_t at) {
      return at < size && pieces_[at] != kNone && after_[at] < size ? merge_of(pieces_[at], pieces_[after_[at]])
                                                                    : nullptr;
    };
    auto offer = [&](uint32_t at) {
      if (const Merge* merge = merge_at(at)) queue_.emplace(merge->rank, at, merge->made);
    };
    for (uint32_t at = 0; at < size; ++at) offer(at);
    while (!queue_.empty()) {
      auto [rank, at, made] = queue_.top();
      queue_.pop();
      const Merge* merge = merge_at(at);
      if (!merge || (merge->rank != rank && merge->made != made)) continue;
      pieces_[at] = merge->made, pieces_[after_[at]] = kNone;
      if ((after_[at] = after_[after_[at]]) < size) before_[after_[at]] = at;
      offer(before_[at]), offer(at);
    }
    pieces_.erase(std::remove(pieces_.begin(), pieces_.end(), kNone), pieces_.end());
  }

  std::string joined(size_t at) const {
    const std::string& right = *names_[pieces_[at + 1]];
    return *names_[pieces_[at]] + right.substr(right.compare(0, prefix_.size(), prefix_) ? 0 : prefix_.size());
  }

  uint32_t id_of(const std::string& token) {
    if (auto found = ids_.find(token); found != ids_.end()) return found->second;
    if (forbidden_.count(token)) return kNone;
    names_.push_back(&ids_.emplace(token, uint32_t(names_.size())).first->first);
    new_tokens.push_back(token);
    return uint32_t(names_.size() - 1);
  }

  void enter(uint32_t left, uint32_t right, Merge merge) {
    uint32_t number = numbers_.number(left, right);
    if (number == merges_.size()) merges_.emplace_back();
    merges_[number] = merge;
  }
  const Merge* merge_of(uint32_t left, uint32_t right) {
    return numbers_.has(left, right) ? &merges_[numbers_.number(left, right)] : nullptr;
  }

  using Offer = std::tuple<uint32_t, uint32_t, uint32_t>;
  std::string prefix_, suffix_;
  std::unordered_set<std::string> forbidden_;
  std::unordered_map<std::string, uint32_t> ids_;
  std::vector<const std::string*> names_;  // the keys of `ids_`, by id
  PairNumbers numbers_{UINT32_MAX};
  std::vector<Merge> merges_;  // by the number of their pair
  uint32_t next_rank_ = 0;
  std::vector<uint32_t> pieces_, after_, before_;
  std::priority_queue<Offer, std::vector<Offer>, std::greater<>> queue_;
};

}  // namespace
}  // namespace lexigraft::bpe

NB_MODULE(_native, module) {
  using lexigraft::bpe::Folder;
  nanobind::set_leak_warnings(false);
  nanobind::class_<Folder>(module, "Folder")
      .def(nanobind::init<nanobind::dict, nanobind::handle, const std::vector<std::pair<uint32_t, uint32_t>>&,
                          std::string, std::string, const std::vector<std::string>&, uint32_t>())
      .def("fold", &Folder::fold)
      .def_ro("new_tokens", &Folder::new_tokens)
      .def_ro("new_merges", &Folder::new_merges);
}
