site_name: lexigraft
strict: true
theme: readthedocs
exclude_docs: examples/
validation:
  anchors: warn
  omitted_files: warn
  unrecognized_links: warn
nav:
  - index.md
  - tutorial.md
  - How to:
      - how-to/adapt-a-model.md
      - how-to/graft-embeddings.md
      - how-to/add-tokens.md
      - how-to/train.md
      - how-to/scale.md
      - how-to/use-in-transformers.md
      - how-to/write-a-plugin.md
  - Reference:
      - reference/api.md
      - reference/cli.md
      - reference/config.md
      - reference/corpora.md
      - reference/file-format.md
      - reference/formats.md
      - reference/limits.md
  - Components:
      - reference/bpe.md
      - reference/wordpiece.md
      - reference/unigram.md
      - reference/normalizers.md
      - reference/pre-tokenizers.md
      - reference/post-processors.md
      - reference/decoders.md
  - from-tokenizers.md
  - architecture.md
  - performance.md
