/* What a component hands to lexigraft's native driver. Provisional: it may change with LG_ABI_VERSION.
 *
 * A component's `kernel()` returns a PyCapsule named LG_KERNEL_CAPSULE that points to an lg_kernel. The driver runs
 * the component's Python instead if the version is not its own. Kernels are called from many threads at once, without
 * the GIL. Every text is valid UTF-8 of under 2 GiB, and LG_PADDING bytes after its end may be read but mean nothing
 * (except for `trim`).
 */
#ifndef LEXIGRAFT_KERNEL_H
#define LEXIGRAFT_KERNEL_H

#include <stddef.h>
#include <stdint.h>

#define LG_ABI_VERSION 1
#define LG_KERNEL_CAPSULE "lexigraft.kernel"
#define LG_VOCAB_CAPSULE "lexigraft.vocab"
#define LG_PADDING 64
#define LG_NO_ID 0xFFFFFFFFu

/* Output that the driver owns and a kernel appends to. Sizes are in bytes. LG_PADDING bytes past `capacity` may be
 * written. `reserve` raises `capacity` to at least `bytes`, or returns a negative status for the kernel to return. */
typedef struct lg_buffer {
  uint8_t* data;
  size_t size, capacity;
  int (*reserve)(struct lg_buffer* self, size_t bytes);
} lg_buffer;

typedef struct lg_span {
  uint32_t start, end;
} lg_span;

/* The output bytes `to` stand for the input bytes `from`. Between edits, input and output have the same characters
 * or characters of the same UTF-8 length, one for one. */
typedef struct lg_edit {
  lg_span from, to;
} lg_edit;

enum lg_status {
  LG_TOO_LARGE = -3, /* from `reserve`: the output would pass a limit */
  LG_NO_MEMORY = -2,
  LG_DEFER = -1, /* run the Python definition on this input; that is also how a kernel raises an error */
  LG_OK = 0,
  LG_UNCHANGED = 1, /* rewrite, split: the result is the input; the output buffers are ignored */
  LG_CUTS = 2       /* split: the output is uint32 boundaries from 0 to the size, not lg_spans */
};

enum lg_flags {
  /* Beside a space or line feed that stands between two visible characters, the result depends on no more than 32
   * characters to either side, and nothing further off reaches across it. A long text is divided among threads only
   * where this flag or LG_ADJACENT, in each step up to the one that cuts there, proves that nothing changes. */
  LG_LOCAL = 1,
  LG_WORDS = 2,    /* split: the pieces are about as long as words, so the word cache belongs after this step */
  LG_ADJACENT = 4, /* what becomes of any character, and whether a cut is beside it, depends only on its neighbours */
  /* decode: the results become one piece. Without LG_BYTES that is all the step does, and `decode` is not called. */
  LG_JOINS = 256,
  /* decode: the results are any bytes, which are joined and read as UTF-8. Each broken character becomes U+FFFD. */
  LG_BYTES = 512,
  LG_EACH_BAD_BYTE = 1024 /* with LG_BYTES: each byte of a broken character does */
};

enum lg_position { LG_FIRST = 1, LG_LAST = 2, LG_LITERAL = 4 };

typedef struct lg_kernel {
  uint32_t version, flags;
  const void* self;
  /* Exactly one of these is set. Only `ids` and `spans` of `tokenize`, and `out` of `decode`, may hold earlier output.
   * `edits` and `spans` are null when no offsets are wanted. */
  int (*rewrite)(const void* self, const uint8_t* text, size_t size, lg_buffer* out, lg_buffer* edits);
  /* Pieces are in order, not empty, and do not overlap. */
  int (*split)(const void* self, const uint8_t* text, size_t size, lg_buffer* pieces);
  /* One uint32 id and one lg_span per token. `seed` matters only to a model that samples or carries. One that
   * carries gets its state as the seed, and appends the next state to `ids` after the tokens. */
  int (*tokenize)(const void* self, const uint8_t* word, size_t size, uint64_t seed, lg_buffer* ids, lg_buffer* spans);
  /* Narrows a token's span, which counts characters. `position` is LG_FIRST or 0. */
  int (*trim)(const void* self, const uint8_t* token, size_t size, uint32_t position, lg_span* span);
  /* What one token decodes to. `position` is a set of lg_position. */
  int (*decode)(const void* self, const uint8_t* token, size_t size, uint32_t position, lg_buffer* out);
  /* A model may set this too, if it is faster on many words at once. Word i is text[bounds[i] : bounds[i + 1]],
   * and its ids end at place ends[i] of `ids`. After LG_DEFER the driver uses `tokenize`. */
  int (*tokenize_all)(const void* self, const uint8_t* text, const uint32_t* bounds, size_t count, lg_buffer* ids,
                      uint32_t* ends);
} lg_kernel;

/* A vocabulary, as `Vocab.capsule()` gives it. Row r is text[starts[r] : starts[r + 1]] with id ids[r]. vocab.hpp
 * searches the slots. */
typedef struct lg_vocab_slot {
  uint64_t head;        /* the token's first eight bytes, padded with zeros */
  uint32_t id_and_size; /* id << 8 | min(size, 254) + 1; 0 in an empty slot */
  uint32_t row;
} lg_vocab_slot;

typedef struct lg_vocab {
  uint32_t version;
  uint32_t rows, id_limit; /* id_limit is the largest id plus one */
  uint32_t slot_mask;
  const uint8_t* text;
  const uint32_t *starts, *ids;
  const uint32_t* row_of_id; /* id_limit entries; LG_NO_ID in a gap */
  const lg_vocab_slot* slots;
} lg_vocab;

#endif
