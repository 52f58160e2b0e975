# CIFAR-10 from its binary files, where a record is a label and three planes of 32 x 32.
# sample_images.py writes some in $DATA.
pipeline:
  - fixed_length_records: {files: "${DATA}/cifar-10-batches-bin/data_batch_*.bin", record_bytes: 3073}
  - global_shuffle: {seed: 7}
  - map: {fn: decode_raw, dtype: uint8, shape: [3073]}
  - rename: {record: image}
  - map: {fn: copy, into: label}
  - map: {fn: slice, field: label, stop: 1}
  - map: {fn: reshape, field: label, shape: []}
  - map: {fn: cast, field: label, dtype: int64}
  - map: {fn: slice, field: image, start: 1}
  - map: {fn: reshape, field: image, shape: [3, 32, 32]}
  - map: {fn: transpose, field: image, perm: [1, 2, 0]}
  - map: {fn: random_crop, size: 32, padding: 4, padding_mode: reflect, seed: 1}
  - map: {fn: random_flip, seed: 2}
  - map: {fn: trivial_augment, seed: 3}
  - map: {fn: normalize, field: image, scale: 255, mean: [0.491, 0.482, 0.447], std: [0.247, 0.243, 0.262]}
  - map: {fn: transpose, field: image, perm: [2, 0, 1]}
  - map: {fn: random_erasing, probability: 0.1, layout: chw, seed: 4}
  - batch: {batch_size: 128, drop_remainder: true}
