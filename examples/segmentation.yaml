# Semantic segmentation: float32 [16, 3, 512, 512], and int64 [16, 512, 512] of classes, in
# which 255 is ignored. Each row of the list has the paths of an image and its mask.
# sample_images.py writes some in $DATA.
pipeline:
  - csv: {files: "${DATA}/shapes/masks.csv", columns: [image, mask]}
  - global_shuffle: {seed: 7}
  - map: {fn: read_file, field: mask, folder: "${DATA}/shapes"}
  - map: {fn: decode_mask}
  - map: {fn: read_file, field: image, folder: "${DATA}/shapes"}
  - map: {fn: decode_image}
  - map: {fn: resize, shorter_side: 480, masks: [mask]}
  - map: {fn: random_crop, size: 512, pad_if_needed: true, masks: [mask], mask_fill: 255, seed: 1}
  - map: {fn: random_flip, masks: [mask], seed: 2}
  - map: {fn: color_jitter, brightness: 0.3, contrast: 0.3, saturation: 0.3, seed: 3}
  - map: {fn: normalize, field: image, scale: 255, mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
  - map: {fn: transpose, field: image, perm: [2, 0, 1]}
  - map: {fn: reshape, field: mask, shape: [512, 512]}
  - map: {fn: cast, field: mask, dtype: int64}
  - batch: {batch_size: 16, drop_remainder: true}
