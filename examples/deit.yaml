# ImageNet in the style of DeiT: float32 [1024, 3, 224, 224] and soft labels.
# sample_images.py writes some images in $DATA.
pipeline:
  - image_folder: ${DATA}/imagenet/train
  - global_shuffle: {seed: 7}
  - map: {fn: decode_image}
  - map: {fn: random_resized_crop, size: 224, interpolation: bicubic, seed: 1}
  - map: {fn: random_flip, seed: 2}
  - map: {fn: rand_augment, magnitude: 9, fill: [124, 116, 104], seed: 3}
  - map: {fn: normalize, field: image, scale: 255, mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
  - map: {fn: transpose, field: image, perm: [2, 0, 1]}
  - map: {fn: random_erasing, probability: 0.25, value: random, layout: chw, seed: 4}
  - batch: {batch_size: 1024, drop_remainder: true}
  - mixup_or_cutmix: {num_classes: 1000, mixup_alpha: 0.8, cutmix_alpha: 1, label_smoothing: 0.1, seed: 5}
