# The rows of criteo-tsv.yaml, from Parquet files. sample_data.py writes some in $DATA.
pipeline:
  - parquet:
      files: ${DATA}/day_*.parquet
      columns:
        label: float32
        i1: &count {dtype: float32, default: 0}
        i2: *count
        i3: *count
        i4: *count
        i5: *count
        i6: *count
        i7: *count
        i8: *count
        i9: *count
        i10: *count
        i11: *count
        i12: *count
        i13: *count
        c1: &category {default: ""}
        c2: *category
        c3: *category
        c4: *category
        c5: *category
        c6: *category
        c7: *category
        c8: *category
        c9: *category
        c10: *category
        c11: *category
        c12: *category
        c13: *category
        c14: *category
        c15: *category
        c16: *category
        c17: *category
        c18: *category
        c19: *category
        c20: *category
        c21: *category
        c22: *category
        c23: *category
        c24: *category
        c25: *category
        c26: *category
        tags: {default: []}
  - block_shuffle: {seed: 7}
  - map: {fn: stack, into: dense, fields: [i1, i2, i3, i4, i5, i6, i7, i8, i9, i10, i11, i12, i13]}
  - map: {fn: clip, field: dense, min: 0}
  - map: {fn: log1p, field: dense}
  - map:
      fn: stack
      into: sparse
      fields: [c1, c2, c3, c4, c5, c6, c7, c8, c9, c10, c11, c12, c13, c14, c15, c16, c17, c18,
               c19, c20, c21, c22, c23, c24, c25, c26]
  # A missing category keeps bucket 0 to itself.
  - map: {fn: hash_bucket, field: sparse, num_buckets: 1000000, mask_value: ""}
  - map: {fn: hash_bucket, field: tags, num_buckets: 10000}
  # tags arrives as values and offsets, as an EmbeddingBag takes them.
  - ragged_batch: 65536
