# The usual ImageNet validation input: every image once, in order.
pipeline:
  - image_folder: imagenet/val # A folder for each class.
  - map: {fn: decode_image}
  - map: {fn: resize, shorter_side: 256}
  - map: {fn: center_crop, size: [224, 224]}
  - map:
      fn: normalize
      field: image
      mean: [123.675, 116.28, 103.53]
      std: [58.395, 57.12, 57.375]
      dtype: bfloat16
  - map: {fn: transpose, field: image, perm: [2, 0, 1]}
  - batch: 256
