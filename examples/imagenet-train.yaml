# The usual ImageNet training input: bfloat16 [256, 3, 224, 224] and labels.
pipeline:
  - image_folder: imagenet/train # A folder for each class.
  - global_shuffle: {seed: 7}
  - map: {fn: decode_image} # Or add `decoder: gpu`.
  - map: {fn: random_resized_crop, size: [224, 224], seed: 1}
  - map: {fn: random_flip, seed: 2}
  - map:
      fn: normalize
      field: image
      mean: [123.675, 116.28, 103.53]
      std: [58.395, 57.12, 57.375]
      dtype: bfloat16
  - map: {fn: transpose, field: image, perm: [2, 0, 1]}
  - batch: {batch_size: 256, drop_remainder: true}
