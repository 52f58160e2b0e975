# Windows over the bytes of a text that every Debian system has.
pipeline:
  - token_windows:
      files: /usr/share/common-licenses/GPL-3
      dtype: uint8
      length: 32
  - global_shuffle: {seed: 7}
  - batch: 16
