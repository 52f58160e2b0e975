# Contrastive training in the style of SimCLR: two views of each image, from one decode. Each
# stage draws apart from any other, though they share their seeds.
# sample_images.py writes some images in $DATA.
x-view:
  - &crop {fn: random_resized_crop, size: 224, seed: 1}
  - &flip {fn: random_flip, seed: 2}
  - &jitter {fn: color_jitter, brightness: 0.8, contrast: 0.8, saturation: 0.8, hue: 0.2, probability: 0.8, seed: 3}
  - &grey {fn: random_grayscale, probability: 0.2, seed: 4}
  - &blur {fn: gaussian_blur, kernel_size: 23, probability: 0.5, seed: 5}
  - &normalize {fn: normalize, scale: 255, mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
  - &planes {fn: transpose, perm: [2, 0, 1]}
pipeline:
  - image_folder: ${DATA}/imagenet/train
  - global_shuffle: {seed: 7}
  - map: {fn: decode_image}
  - rename: {image: first}
  - map: {fn: copy, field: first, into: second}
  - map: {<<: *crop, field: first}
  - map: {<<: *flip, field: first}
  - map: {<<: *jitter, field: first}
  - map: {<<: *grey, field: first}
  - map: {<<: *blur, field: first}
  - map: {<<: *normalize, field: first}
  - map: {<<: *planes, field: first}
  - map: {<<: *crop, field: second}
  - map: {<<: *flip, field: second}
  - map: {<<: *jitter, field: second}
  - map: {<<: *grey, field: second}
  - map: {<<: *blur, field: second}
  - map: {<<: *normalize, field: second}
  - map: {<<: *planes, field: second}
  - batch: {batch_size: 256, drop_remainder: true}
