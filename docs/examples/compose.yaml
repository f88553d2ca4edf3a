# Compose a cased WordPiece tokenizer from its stages, train it, and save a folder that transformers loads.

tokenizer:
  normalizer:
    type: Sequence
    normalizers:
      - type: NFKC
      - type: Replace
        pattern: {Regex: '\s+'}
        content: " "
  pre_tokenizer: BertPreTokenizer
  model: {type: WordPiece, unk_token: "[UNK]"}
  post_processor:
    type: TemplateProcessing
    single: "[CLS] $A [SEP]"
    pair: "[CLS] $A [SEP] $B:1 [SEP]:1"
  decoder: WordPiece

steps:
  - type: train
    corpus:
      paths: ["python:json", "python:argparse"]
      unit: file
    trainer:
      vocab_size: 1200
      special_tokens: ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
  - type: fold
    words: [tokenizer, vocabulary]
  - type: inspect
    text: "The  ﬁrst tokenizer's vocabulary"
  - type: check
  - type: save
    path: output/compose/
